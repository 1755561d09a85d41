"""Running things side by side, with no dependence on the order of a set."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, Generic, Self, TypeVar

from flowc_runtime.core.effects import Effects, Timer
from flowc_runtime.core.errors import RunFailed, Waiting
from flowc_runtime.core.scheduler import Tracked

T = TypeVar("T")


class Group(Generic[T]):
    """Tasks that end together.

    A failure cancels the rest. A task that waits for a person does not: the rest go
    as far as they can, and then all their questions are raised together.
    """

    def __init__(self) -> None:
        self._running: dict[asyncio.Future[T], None] = {}
        self._ended: asyncio.Queue[asyncio.Future[T]] = asyncio.Queue()
        self._waiting: list[Waiting] = []

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Awaitable[T]) -> asyncio.Future[T]:
        task: asyncio.Task[T] = asyncio.create_task(Tracked(work, self._note_end))
        self._running[task] = None
        return task

    async def next(self) -> asyncio.Future[T] | None:
        """The next task to succeed, or None if the next to end waits for a person."""
        task = await self._next_to_end()
        try:
            task.result()
        except Waiting as waiting:
            self._waiting.append(waiting)
            return None
        return task

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: object, trace: object) -> None:
        cancelled: asyncio.CancelledError | None = None
        self._cancel()
        while self._running:
            try:
                task = await self._next_to_end()
            except asyncio.CancelledError as again:
                cancelled = again
                self._cancel()
                continue
            other = None if task.cancelled() else task.exception()
            if isinstance(error, RunFailed) and isinstance(other, RunFailed):
                error.blamed += other.blamed
        if cancelled:
            raise cancelled
        if self._waiting and error is None:
            raise Waiting.together(self._waiting)

    def _note_end(self) -> None:
        task = asyncio.current_task()
        assert task
        self._ended.put_nowait(task)

    def _cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def _next_to_end(self) -> asyncio.Future[T]:
        task = await self._ended.get()
        del self._running[task]
        return task


async def gather(works: Iterable[Awaitable[T]], at_once: int | None = None) -> list[T]:
    """The results in order. `works` is drawn from only as places come free."""
    tasks = []
    async with Group[T]() as group:
        for work in works:
            tasks.append(group.start(work))
            if len(group) == at_once:
                await group.next()
        while group:
            await group.next()
    return [task.result() for task in tasks]


async def within(
    effects: Effects,
    timer: Timer,
    work: Callable[[], Coroutine[Any, Any, T]],
    failure: Callable[[], RunFailed],
) -> T:
    async def expire() -> T:
        await effects.perform(timer)
        raise failure()

    async with Group[T]() as group:
        group.start(expire())
        task = group.start(work())
        await group.next()
    return task.result()

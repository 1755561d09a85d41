"""Running things side by side, with no dependence on the order of a set."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, Generic, Self, TypeVar

from flowc_runtime.core.effects import Ask, Effects, Timer
from flowc_runtime.core.errors import RunFailed, Waiting

T = TypeVar("T")
SETTLING_TURNS = 100
"""Turns of the event loop in which a run gets from one effect to its next."""


class Group(Generic[T]):
    """Tasks that end together.

    A failure cancels the rest. A task that waits for a person does not: the rest go
    as far as they can, and then all their questions are raised together.
    """

    def __init__(self) -> None:
        self._running: dict[asyncio.Future[T], None] = {}
        self._ended: asyncio.Queue[asyncio.Future[T]] = asyncio.Queue()
        self._questions: list[Ask] = []

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Awaitable[T]) -> asyncio.Future[T]:
        task = asyncio.ensure_future(work)
        task.add_done_callback(self._ended.put_nowait)
        self._running[task] = None
        return task

    async def next(self) -> asyncio.Future[T] | None:
        """The next task to succeed, or None if the next to end waits for a person."""
        task = await self._ended.get()
        del self._running[task]
        try:
            task.result()
        except Waiting as waiting:
            self._questions += waiting.questions
            return None
        return task

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: object, trace: object) -> None:
        if self._running:
            for task in self._running:
                task.cancel()
            ends = await asyncio.gather(*self._running, return_exceptions=True)
            if isinstance(error, RunFailed):
                others = (end for end in ends if isinstance(end, RunFailed))
                error.blamed += tuple(key for other in others for key in other.blamed)
        if self._questions and error is None:
            raise Waiting(sorted(self._questions, key=lambda question: question.key))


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
        alarm = group.start(expire())
        # A recorded time-out is replayed before the work can call anything.
        await asyncio.sleep(0)
        if alarm.done():
            alarm.result()
        task = group.start(work())
        await group.next()
    return task.result()

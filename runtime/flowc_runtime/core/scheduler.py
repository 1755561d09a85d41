"""Knows when a run's tasks are all blocked, and then lets one waiter go on.

Replay, answers given in advance and `flowc test` all need "the run has got as far as
it can". Each task of a run reports its steps here. One task wakes another through a
single future, so a task that can run is already in the loop's queue: when a callback
behind it finds that none has stepped, none can.
"""

from __future__ import annotations

import asyncio
import heapq
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, Self, TypeVar, cast

T = TypeVar("T")

AFTER_RESULTS = 2**62
"""A rank that comes after every result that is ready."""
AT_REST = 2**63
"""This rank and higher ones also wait until no call to the world is under way."""

_current: ContextVar[Scheduler | None] = ContextVar("scheduler", default=None)


class Scheduler:
    def __init__(self) -> None:
        self.stepped = False
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = count()
        self._outside = 0
        self._watching = False

    async def run(self, work: Awaitable[T]) -> T:
        """Awaits the work, with every task that it starts under this scheduler."""
        outer = _current.set(self)
        try:
            return cast(T, await Tracked(work))
        finally:
            _current.reset(outer)

    async def turn(self, rank: int) -> None:
        """Returns once every task is blocked, and nothing of a lower rank waits."""
        released = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (rank, next(self._arrivals), released))
        self._watch()
        await released

    @contextmanager
    def outside(self) -> Iterator[None]:
        """Around a call to the world, during which the task counts as blocked."""
        inside = _current.set(None)
        self._outside += 1
        try:
            yield
        finally:
            self._outside -= 1
            _current.reset(inside)
            self._watch()

    def _watch(self) -> None:
        self.stepped = True
        if self._waiters and not self._watching:
            self._watching = True
            asyncio.get_running_loop().call_soon(self._release_if_blocked)

    def _release_if_blocked(self) -> None:
        waiters = self._waiters
        if not self.stepped:
            while waiters and waiters[0][2].done():
                heapq.heappop(waiters)
            if not waiters or (waiters[0][0] >= AT_REST and self._outside):
                self._watching = False
                return
            rank = waiters[0][0]
            while waiters and waiters[0][0] == rank:
                if not (released := heapq.heappop(waiters)[2]).done():
                    released.set_result(None)
        self.stepped = False
        asyncio.get_running_loop().call_soon(self._release_if_blocked)


class Tracked(Coroutine[Any, Any, T]):
    """Work that reports each of its steps to the run's scheduler."""

    def __init__(self, work: Awaitable[T], on_end: Callable[[], None] | None = None):
        """`on_end` is called in its last step; a done callback would come later."""
        self._steps, self._on_end = work.__await__(), on_end

    def __await__(self) -> Any:
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._step(self._steps.send, None)

    def send(self, value: Any) -> Any:
        return self._step(self._steps.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._steps.throw, *error)

    def close(self) -> None:
        self._steps.close()

    def _step(self, resume: Callable[..., Any], *arguments: Any) -> Any:
        if scheduler := _current.get():
            scheduler.stepped = True
        try:
            return resume(*arguments)
        except BaseException:
            if self._on_end:
                self._on_end()
            raise

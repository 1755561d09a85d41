"""Replays records in the order in which they were made, and before anything new.

A record is found by its key alone. The order matters where one branch cut another
short, by a failure or a time-out that the run then handled: the branch must get just
as far as it did before, and must not start on what it never finished.
"""

from __future__ import annotations

import asyncio
import heapq
import math
from itertools import count

from flowc_runtime.core.tasks import SETTLING_TURNS

NEW = math.inf


class Order:
    def __init__(self, records: int, *, resumed: bool) -> None:
        self._holding = resumed
        self._left, self._expected = records, 0.0
        self._queue: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = count()
        self._releasing: asyncio.Task[None] | None = None

    async def turn(self, rank: float) -> None:
        """Returns when the record of this rank, or a `NEW` effect, may go ahead."""
        if rank == NEW and not (self._holding or self._left or self._releasing):
            return
        self._holding = False
        released = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (rank, next(self._arrivals), released))
        self._releasing = self._releasing or asyncio.create_task(self._release())
        await released

    def close(self) -> None:
        if self._releasing:
            self._releasing.cancel()

    async def _release(self) -> None:
        while await self._settle():
            rank = self._queue[0][0]
            while self._queue and self._queue[0][0] == rank:
                if not (released := heapq.heappop(self._queue)[2]).done():
                    released.set_result(None)
            if rank != NEW:
                self._left, self._expected = self._left - 1, rank + 1
        self._releasing = None

    async def _settle(self) -> bool:
        """Lets the run get to its next record, or as far as it can without one."""
        for _ in range(SETTLING_TURNS):
            await asyncio.sleep(0)
            if self._queue and self._queue[0][0] <= self._expected:
                break
        return bool(self._queue)

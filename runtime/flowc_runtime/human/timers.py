"""Time-outs that stand still while a person is being asked."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from flowc_runtime.core.effects import Timer
from flowc_runtime.core.keys import StepKey


class Timers:
    def __init__(self) -> None:
        self._asking: list[StepKey] = []
        self._changed = asyncio.Event()

    async def wait(self, timer: Timer) -> None:
        clock, left = asyncio.get_running_loop().time, timer.seconds
        scope = timer.key.at("")
        while left > 0:
            changed, started = self._changed, clock()
            if any(key.is_within(scope) for key in self._asking):
                await changed.wait()
                continue
            try:
                # `wait_for` loses a cancellation that comes along with the change.
                async with asyncio.timeout(left):
                    await changed.wait()
            except TimeoutError:
                return
            left -= clock() - started

    @contextmanager
    def asking(self, key: StepKey) -> Iterator[None]:
        self._asking.append(key)
        self._wake()
        try:
            yield
        finally:
            self._asking.remove(key)
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

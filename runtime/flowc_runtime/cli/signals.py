"""For the commands that run until they are stopped: their signals and their log."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
from typing import Any

from flowc_runtime.cli.streams import CANCELLED, say


class Stop(asyncio.Event):
    """Set by Ctrl+C or SIGTERM. A second signal does not wait for the clean-up."""

    def __init__(self, notice: str = "") -> None:
        super().__init__()
        self.exit_code = 0
        self._notice, self._loop = notice, asyncio.get_running_loop()
        self._signalled = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    async def unless_done(self, task: asyncio.Task[Any]) -> None:
        """Waits for the signal, or for the task to end."""
        stopping = asyncio.create_task(self.wait())
        await asyncio.wait([task, stopping], return_when="FIRST_COMPLETED")
        stopping.cancel()

    def _on_signal(self, number: int, frame: object) -> None:
        if self._signalled or self._loop.is_closed():
            os._exit(CANCELLED)
        self._signalled = True
        self.exit_code = CANCELLED if number == signal.SIGINT else 0
        if self._notice:
            self._loop.call_soon_threadsafe(say, self._notice)
        self._loop.call_soon_threadsafe(self.set)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def log_runs() -> None:
    """One line on stderr for each run that ends."""
    logger = logging.getLogger("flowc")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [_Say()], False

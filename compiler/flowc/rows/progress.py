"""Shows how far a batch or an evaluation has come, on stderr."""

from __future__ import annotations

import asyncio
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flowc.diagnostics import counted
from flowc.rows.running import Ending
from flowc.rows.spending import Spending
from flowc_runtime.cli.streams import one_line, say
from flowc_runtime.definitions.usage import Usage, format_cost

_MOST_TOLD = 10
_REDRAW_SECONDS, _LOG_SECONDS = 0.25, 10.0
_PACE_OVER = 500
"""Rows. Those that were on record take no time, and do not count."""


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s"
    return f"{minutes // 60} h {minutes % 60:02} min"


def paid(usage: Usage) -> str:
    calls = counted(usage.model_calls, "model call")
    if not usage.model_calls:
        return "no model calls"
    if usage.cost_usd is None:
        return f"{calls}, {counted(usage.total_tokens, 'token')}"
    return f"{calls}, {format_cost(usage.cost_usd)}"


class Progress:
    def __init__(self, total: int, spending: Spending, *, quiet: bool) -> None:
        self._total = total
        self._spending = spending
        self._quiet = quiet
        self._done = self._failed = self._told = 0
        self._ends = deque([time.monotonic()], maxlen=_PACE_OVER)
        self._say: Callable[[str], None] = say

    def add(self, place: str, ending: Ending, *, was_run: bool) -> None:
        """`place` names the row for a person."""
        if ending.status == "pending":
            return
        self._done += 1
        self._failed += ending.status in ("failed", "refused")
        if was_run:
            self._ends.append(time.monotonic())
        if not ending.remark or self._quiet:
            return
        if (told := self._told) < _MOST_TOLD:
            self._say(f"{place} {ending.status}: {one_line(ending.remark, 200)}")
        elif told == _MOST_TOLD:
            self._say("Further rows with errors or warnings are not listed here.")
        self._told += 1

    @contextmanager
    def shown(self) -> Iterator[None]:
        """A bar at a terminal, and elsewhere a line now and then."""
        if self._quiet:
            yield
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            with self._bar() as draw, _every(_REDRAW_SECONDS, draw):
                yield
        else:
            with _every(_LOG_SECONDS, lambda: say(self.figures())):
                yield

    def figures(self) -> str:
        parts = [f"{self._done:,}/{self._total:,} rows", f"{self._failed:,} failed"]
        seconds = time.monotonic() - self._ends[0]
        if len(self._ends) > 1 and seconds > 0:
            pace = (len(self._ends) - 1) / seconds
            parts.append(f"{pace:,.1f}/s" if pace >= 1 else f"{60 * pace:.1f}/min")
            parts.append(f"{duration((self._total - self._done) / pace)} left")
        usage = self._spending.paid
        cost = usage.cost_usd
        parts.append(
            f"{usage.total_tokens:,} tokens" if cost is None else format_cost(cost)
        )
        return " · ".join(parts)

    @contextmanager
    def _bar(self) -> Iterator[Callable[[], None]]:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        console = Console(file=sys.stderr)

        def draw() -> None:
            figures = self.figures()
            width = max(5, min(30, console.width - len(figures) - 2))
            line = Table.grid(padding=(0, 1))
            bar = ProgressBar(self._total, self._done, width)
            line.add_row(bar, Text(figures, no_wrap=True, overflow="ellipsis"))
            live.update(line, refresh=True)

        self._say = lambda text: console.print(Text(text), soft_wrap=True)
        try:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                draw()
                yield draw
        finally:
            self._say = say


@contextmanager
def _every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(seconds)
            action()

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()

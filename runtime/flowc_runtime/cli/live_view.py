"""Progress at a terminal: what is over scrolls by, above what is under way."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from flowc_runtime import events
from flowc_runtime.cli.progress import Progress
from flowc_runtime.cli.streams import harmless
from flowc_runtime.cli.waits import cause, forget_within
from flowc_runtime.core.keys import StepKey

_FRAME_SECONDS = 0.1
_TAIL_CHARACTERS = 2000
_TAIL_LINES = 6


@dataclass
class _Active:
    label: str
    doing: str = ""
    text: str = ""
    tokens: int = 0


class LiveView(Progress):
    shows_text = True

    def __init__(self) -> None:
        super().__init__()
        # The terminal wraps long lines itself, so that an address can be copied whole.
        self._console = Console(
            stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False
        )
        self._spinner = Spinner("line" if self._console.options.ascii_only else "dots")
        self._active: dict[str, _Active] = {}
        self._lines: list[Text] = []
        self._live: Live | None = None
        self._next_frame: asyncio.TimerHandle | None = None

    def hear(self, event: events.Event) -> None:
        super().hear(event)
        match event:
            case events.RunStarted():
                self._draw()
            case events.RunCompleted():
                self.close()
            case events.StepStarted() | events.ItemStarted():
                self._active[event.place] = _Active(self.label(event))
            case events.StepCompleted() | events.ItemCompleted():
                self._active.pop(event.place, None)
            case events.StepFailed(place=place) | events.ItemFailed(place=place):
                forget_within(place, self._active)
            case events.StepRetried(place=place):
                step = self._active.get(place)
                forget_within(place, self._active)
                self._active[place] = step or _Active(self.label(event))
            case events.StepEvent() if step := self._step_at(event.place):
                _update(step, event)

    def show(self, line: str, style: str) -> None:
        self._lines.append(Text(harmless(line), style))

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.close()
        try:
            yield
        finally:
            self._next_frame = asyncio.get_running_loop().call_later(
                _FRAME_SECONDS, self._draw
            )

    def close(self) -> None:
        if self._next_frame:
            self._next_frame.cancel()
        if self._live:
            self._live.update("")
            self._live.stop()
            self._live = None
        self._print_lines()

    def _step_at(self, key: str) -> _Active | None:
        return self._active.get(StepKey.parse(key).owner.text)

    def _print_lines(self) -> None:
        if self._lines:
            self._console.print(Group(*self._lines))
            self._lines = []

    def _draw(self) -> None:
        if not self._live:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._print_lines()
        self._live.update(Group(*self._frame()), refresh=True)
        self._next_frame = asyncio.get_running_loop().call_later(
            _FRAME_SECONDS, self._draw
        )

    def _frame(self) -> Iterator[Text]:
        room = max(2, min(self._console.height - 4, 24))
        shown = list(islice(self._active.items(), room))
        tail = min(_TAIL_LINES, room // max(1, len(shown)) - 1)
        mark = self._spinner.render(self._console.get_time())
        for place, step in shown:
            tokens = f"{step.tokens:,} tokens" if step.tokens else ""
            facts = [self.elapsed(place), tokens, step.doing]
            text = harmless(step.text).strip()
            if not tail:
                facts.append(" ".join(text.split())[-self._console.width // 2 :])
            head = Text.assemble((f"{mark} ", "cyan"), (step.label, "bold"))
            yield self._fitted(
                head.append("  " + "  ".join(filter(None, facts)), "dim")
            )
            if tail and text:
                lines = Text(text).wrap(self._console, max(8, self._console.width - 4))
                for line in [line for line in lines if line.plain.strip()][-tail:]:
                    yield self._fitted(Text(f"  {line.plain}"))
        if waits := self.waits.summary():
            yield self._fitted(Text(harmless(waits), "yellow"))
        more = len(self._active) - len(shown)
        footer = f"{more} more under way; " if more else ""
        yield self._fitted(Text(f"{footer}{self.elapsed()}, {self.spent()}", "dim"))

    def _fitted(self, line: Text) -> Text:
        line.truncate(self._console.width, overflow="crop")
        return line


def _update(step: _Active, event: events.StepEvent) -> None:
    match event:
        case events.ModelCalled() | events.ModelResumed():
            step.doing, step.text = "", ""
        case events.ModelRetried() | events.TextRetracted():
            step.text = ""
        case events.ModelWaiting():
            step.doing = f"waiting for {harmless(cause(event))}"
        case events.TextDelta(text=text):
            step.doing, step.text = "", (step.text + text)[-_TAIL_CHARACTERS:]
        case events.ReasoningDelta():
            step.doing = "thinking"
        case events.ModelReplied() | events.ReplyLost():
            step.tokens += event.input_tokens + event.output_tokens
        case events.ToolCalled(tool=tool):
            step.doing = f"calling {harmless(' '.join(tool.split()))}"

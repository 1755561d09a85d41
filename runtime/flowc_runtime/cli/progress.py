"""Progress as plain lines on stderr."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flowc_runtime import events
from flowc_runtime.cli.streams import one_line, say
from flowc_runtime.cli.waits import Waits
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage, format_cost


class Progress:
    shows_text = False

    def __init__(self, *, quiet: bool = False) -> None:
        self.started: events.RunStarted | None = None
        self.usage = Usage()
        self.warnings: Sequence[str] = ()
        self.waits = Waits()
        self._quiet = quiet
        self._held: list[str] | None = None
        self._since = {"": time.monotonic()}
        self._positions: dict[StepKey, int] = {}

    def hear(self, event: events.Event) -> None:
        self.waits.hear(event)
        match event:
            case events.RunStarted():
                self.started = event
            case events.ItemStarted():
                self._positions[StepKey.parse(event.place)] = event.index
            case events.RunCompleted():
                self.usage, self.warnings = event.usage, event.warnings
            case events.ModelReplied() | events.ReplyLost():
                self.usage += events.usage_in(event)
        if warning := _warning(event):
            self.show(warning, "yellow")
        elif not self._quiet and (line := self._line(event)):
            self.show(*line)

    def show(self, line: str, style: str) -> None:
        if self._held is None:
            say(line)
        else:
            self._held.append(line)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keeps the terminal free, for a question."""
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
            for line in held:
                say(line)

    def close(self) -> None:
        """Leaves the terminal as it was."""

    def label(self, event: events.StepEvent) -> str:
        """The step's name, with the items that it lies in."""
        key = StepKey.parse(event.place)
        return one_line(key.describe(self._positions) if key.items else event.step, 80)

    def elapsed(self, place: str = "") -> str:
        return f"{time.monotonic() - self._since.get(place, self._since['']):.1f}s"

    def spent(self) -> str:
        usage = self.usage
        line = f"{_counted(usage.model_calls, 'model call')}, {usage.total_tokens:,} tokens"
        if usage.cached_tokens:
            line += f" ({usage.cached_tokens:,} cached)"
        if usage.model_calls and usage.cost_usd is not None:
            line += f", {format_cost(usage.cost_usd)}"
        return line

    def _line(self, event: events.Event) -> tuple[str, str] | None:
        match event:
            case events.RunStarted(run_id, workflow, demo):
                kind = "demo with sample answers" if demo else f"run {run_id}"
                return f"{one_line(workflow)}: {kind}", "bold"
            case events.RunCompleted(status=status):
                return f"{status} after {self.elapsed()}: {self.spent()}", "bold"
            case events.ModelWaiting() if not self.shows_text:
                line = self.waits.news(event)
                return (
                    (f"{self.elapsed()}: {one_line(line)}", "yellow") if line else None
                )
            case events.StepEvent() if said := self._news(event):
                return f"{self.label(event)}: {one_line(said[0], 160)}", said[1]
        return None

    def _news(self, event: events.StepEvent) -> tuple[str, str] | None:
        match event:
            case events.StepStarted() | events.ItemStarted():
                self._since[event.place] = time.monotonic()
                return None if self.shows_text else ("started", "")
            case events.StepCompleted() | events.ItemCompleted():
                return f"done in {self.elapsed(event.place)}", "green"
            case events.StepFailed(error=error):
                return f"failed: {error}", "red"
            case events.StepRetried(error=error):
                return f"trying again: {error}", "yellow"
            case events.ModelRetried() if line := self.waits.news(event):
                return line, "yellow"
            case events.AnswerRejected(reason=reason):
                return f"answer rejected: {reason}", "yellow"
            case events.ToolCalled(tool=tool, arguments=arguments):
                return f"calls {tool} {arguments}", "dim"
            case events.ToolReturned(tool=tool, result=result) if result.startswith(
                "Error"
            ):
                return f"{tool} gave {result}", "yellow"
            case events.RouteChosen(to=to):
                return f"goes to {to}", "dim"
            case events.RoundStarted(round=number):
                return f"round {number}", "dim"
            case events.ContextTrimmed(action=action, messages=count):
                return f"{action} {_counted(count, 'message')} to fit", "dim"
        return None


def _warning(event: events.Event) -> str | None:
    """What is shown even under `--quiet`."""
    if isinstance(event, events.Notice):
        return event.message
    if isinstance(event, events.Warned):
        return f"warning: {event.message}"
    return None


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"

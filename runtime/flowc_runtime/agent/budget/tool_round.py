"""One reply's tool calls with their results, as the model is shown them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowc_runtime.agent.budget.pages import Pages
from flowc_runtime.core.effects import Call, Message
from flowc_runtime.core.history import Entry
from flowc_runtime.definitions.files import File

Results = Sequence[tuple[Call, str | None]]
"""Each call with its whole result, which a call of `read_more` does not have."""


class ToolRound(NamedTuple):
    """It is laid out anew where room is short, so that no page starts past unseen text."""

    said: Message
    results: Results
    pages: Pages
    """As they stood before the round."""
    tokens: int
    """The most for each result."""
    files: Mapping[int, tuple[File, ...]]
    """By the number of their call. They are never cut."""

    def lay_out(self) -> tuple[Entry, Pages]:
        pages, shown = self.pages.copy(), {}
        # `read_more` can only mean a result that the model had seen when it asked.
        for n, (call, result) in enumerate(self.results):
            if result is None:
                shown[n] = pages.more(call, self.tokens)
        for n, (call, result) in enumerate(self.results):
            if result is not None:
                shown[n] = pages.first(call, result, self.tokens)
        messages = (
            Message("tool", shown[n], (), call.id, files=self.files.get(n, ()))
            for n, (call, _) in enumerate(self.results)
        )
        return Entry(self.said, *messages), pages

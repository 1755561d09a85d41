"""Tool results that are too long to show at once, and the tool that reads on in them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace

from flowc_runtime.agent.budget.tokens import NOTE, Tokenizer, ends_in_note
from flowc_runtime.core.effects import Call, Tool

_ABOUT = (
    "Gives more of a tool result that was cut, and so ends in …[truncated ~N tokens]. "
    "With no arguments, it gives the next page."
)
_PARAMETERS = {
    "type": "object",
    "properties": {
        "result": {"type": "integer", "description": "The first that was cut is 1."},
        "page": {"type": "integer", "description": "A result's start is page 1."},
    },
}
_LABEL = "[result {}, page {}]"
_LEAST_LABELLED = 64
"""On a page of fewer tokens, a label would crowd out the words."""


def read_more_tool(taken: Collection[str]) -> Tool:
    """A tool of the user's keeps its name."""
    name = "read_more"
    while name in taken:
        name = f"flowc_{name}"
    return Tool(name, _ABOUT, _PARAMETERS)


@dataclass(frozen=True)
class _Cut:
    call: Call
    text: str
    ends: tuple[int, ...] = ()
    """Where each page ends, as far as that is settled. Each is as long as room allows."""
    page: int = 0
    """The one that was shown last."""
    shown: frozenset[tuple[int, int]] = frozenset()

    @property
    def read_to(self) -> int:
        """Where the first character is that has not been shown."""
        reached = 0
        for start, end in sorted(self.shown):
            reached = max(reached, end) if start <= reached else reached
        return reached

    @property
    def has_next(self) -> bool:
        return self.ends[self.page - 1] < len(self.text)


class Pages:
    """The cut results of a turn, or of a Handoff, and how much of each was shown."""

    def __init__(self, counter: Tokenizer) -> None:
        self._counter = counter
        self._cuts: list[_Cut] = []

    @property
    def has_cuts(self) -> bool:
        return bool(self._cuts)

    def copy(self) -> Pages:
        other = copy(self)
        other._cuts = [*self._cuts]
        return other

    def first(self, call: Call, result: str, tokens: int) -> str:
        """The result if it fits in these tokens, or else its first page."""
        if self._counter.fits(result, tokens):
            return result
        self._cuts.append(_Cut(call, result))
        return self._show(len(self._cuts), 1, tokens)

    def more(self, call: Call, tokens: int) -> str:
        """The answer to a call of `read_more`."""
        try:
            number, page = _arguments(call)
        except ValueError as error:
            return f"Error: {error}."
        count = len(self._cuts)
        if number is None:
            numbers = range(count, 0, -1)
            unfinished = (n for n in numbers if page or self._cuts[n - 1].has_next)
            if (number := next(unfinished, None)) is None:
                return "There is no more to read."
        if number > count:
            return f"Error: there is no result {number}; {count} were cut."
        cut = self._cuts[number - 1]
        if page is None and not cut.has_next:
            return f"There is no more to read in result {number}."
        return self._show(number, page or cut.page + 1, tokens)

    def hand_over(self, call: Call, result: str, *, whole: bool) -> str:
        """As much of a result as was read, which becomes its first page."""
        for index, cut in enumerate(self._cuts):
            if cut.call is call:
                end = len(result) if whole else cut.read_to
                self._cuts[index] = _Cut(call, result, (end,), 1, frozenset({(0, end)}))
                label = _LABEL.format(index + 1, 1) if self._cuts[1:] else ""
                return self._page(result, 0, end, label)
        return result

    def unread(self) -> list[str]:
        """A warning for each tool that has results which were not read to the end."""
        tools = Counter(
            cut.call.name
            for cut in self._cuts
            # One that came with a note had lost its end before it got here.
            if cut.read_to < len(cut.text) or ends_in_note(cut.text)
        )
        return [
            (
                f"a result of {name} was cut, and not read to its end"
                if count == 1
                else f"{count} results of {name} were cut, and not read to their ends"
            )
            for name, count in tools.items()
        ]

    def _show(self, number: int, page: int, tokens: int) -> str:
        cut, counter = self._cuts[number - 1], self._counter
        text, ends = cut.text, [0, *cut.ends]
        is_labelled = len(self._cuts) > 1 and tokens >= _LEAST_LABELLED
        label = _LABEL.format(number, page) if is_labelled else ""
        tokens -= counter.count(label) + bool(label)
        if page < len(ends):
            again = self._page(text, ends[page - 1], ends[page], "")
            if not counter.fits(again, tokens):
                del ends[page:]
        while len(ends) <= page:
            if ends[-1] == len(text):
                return f"Error: result {number} has only {len(ends) - 1} pages."
            ends.append(self._end(text, ends[-1], tokens))
        start, end = ends[page - 1], ends[page]
        self._cuts[number - 1] = replace(
            cut, ends=tuple(ends[1:]), page=page, shown=cut.shown | {(start, end)}
        )
        return self._page(text, start, end, label)

    def _end(self, text: str, start: int, tokens: int) -> int:
        counter = self._counter
        if start + len(counter.head(text, tokens, start)) == len(text):
            return len(text)
        tokens -= counter.count(NOTE.format(4 * len(text))) + 1
        return start + max(1, len(counter.lines(text, tokens, start)))

    def _page(self, text: str, start: int, end: int, label: str) -> str:
        left = self._counter.estimate(text, end)
        return text[start:end] + label + (NOTE.format(left) if left else "")


def _arguments(call: Call) -> tuple[int | None, int | None]:
    try:
        given = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or given.keys() - {"result", "page"}:
        raise ValueError("it takes only `result` and `page`, and needs neither")
    return _number(given, "result"), _number(given, "page")


def _number(arguments: dict[str, object], name: str) -> int | None:
    if (value := arguments.get(name)) is None:
        return None
    written = str(value).removesuffix(".0")
    if not written.isdecimal() or not int(written):
        raise ValueError(f"`{name}` must be a whole number, from 1")
    return int(written)

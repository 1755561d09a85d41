"""What the YAML and JSON readers share: limits, numbers and duplicate keys."""

from __future__ import annotations

import math

from flowc.diagnostics import Diagnostic, Problems, clipped
from flowc.source import Source, Span
from flowc.syntax.nodes import Node

MAX_BYTES = 20_000_000
MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_TEXT = 50_000_000
"""Characters, with each alias counted as all that it stands for."""
_MAX_DIGITS = 100
SPLIT_HINT = "Split it into smaller specs, and run them as `workflow` steps."


class Unreadable(Exception):
    """Nothing more can be read from the file."""

    def __init__(self, span: Span, code: str, message: str, hint: str) -> None:
        self.diagnostic = Diagnostic(span, code, message, hint)


class Reader:
    def __init__(self, source: Source, problems: Problems) -> None:
        self.source = source
        self.problems = problems
        self.values = 0
        self.characters = 0

    def span(self, start: int, end: int) -> Span:
        return Span(self.source, start, end)

    def count(self, span: Span, depth: int, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if depth > MAX_DEPTH:
            raise too_deep(span)
        if self.values > MAX_VALUES:
            raise self._too_large(span, f"{MAX_VALUES:,} values")
        if self.characters > MAX_TEXT:
            raise self._too_large(span, f"{MAX_TEXT:,} characters")

    def _too_large(self, span: Span, limit: str) -> Unreadable:
        if self.source.text.startswith("*", span.start):
            message = f"aliases expand the file to more than {limit}"
            hint = "Use fewer aliases. Settings that agents share fit under `defaults`."
            return Unreadable(span, "too-large", message, hint)
        message = f"the file holds more than {limit}"
        return Unreadable(span, "too-large", message, SPLIT_HINT)

    def put(self, fields: dict[str, Node], key: Node, value: Node) -> None:
        value.key_span = key.span
        if key.text in fields:
            self.problems.append(duplicate(key.text, value, fields[key.text]))
        else:
            fields[key.text] = value


def too_deep(span: Span) -> Unreadable:
    message = f"values are nested more than {MAX_DEPTH} levels deep"
    hint = "Flatten the data, or close the brackets that were left open."
    return Unreadable(span, "too-deep", message, hint)


def duplicate(key: str, second: Node, first: Node) -> Diagnostic:
    line, _ = first.span.source.position(first.head.start)
    return Diagnostic(
        second.head,
        "duplicate-key",
        f"{quoted(key)} is given twice",
        f"It is first given on line {line}. Remove one of the two.",
    )


def number(spelling: str) -> int | float | str:
    """The number spelt, or the spelling itself where no number can hold it."""
    if len(spelling) > _MAX_DIGITS:
        return spelling
    try:
        return int(spelling, 0)
    except ValueError:
        value = float(spelling)
        return value if math.isfinite(value) else spelling


def quoted(text: str) -> str:
    """A user's word, short enough for a message."""
    return f"`{clipped(text, 60)}`"

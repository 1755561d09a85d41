"""A YAML or JSON document in which every value knows where it stands."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from flowc.source import Span
from flowc.syntax.offsets import QUOTED, Offsets, offsets


@dataclass(eq=False, slots=True)
class Node:
    value: str | int | float | bool | None | list[Node] | dict[str, Node]
    span: Span
    key_span: Span | None = None
    """Where the key stands, if this is a value in a mapping."""
    spelling: str = ""
    """A number or boolean as it was written."""
    broken: set[str] = field(default_factory=set)
    """Keys that were reported as missing or wrong; `*` for a list's items, and `?`
    for an unknown key.

    Later stages keep quiet about what follows from their absence.
    """
    style: str = ""
    """How a scalar is written: `json`, or YAML's quote, `|` or `>`; empty if plain."""
    _offsets: Offsets | None = field(default=None, init=False, repr=False)

    @property
    def fields(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else self.spelling

    @property
    def is_blank(self) -> bool:
        """Whether nothing at all is written, not even `null`."""
        return self.value is None and self.span.start == self.span.end

    @property
    def is_template(self) -> bool:
        return "{{" in self.text or "{%" in self.text

    @property
    def holds_template(self) -> bool:
        """Whether it is one, or has one anywhere within."""
        inner = (*self.items, *self.fields.values())
        return self.is_template or any(node.holds_template for node in inner)

    @property
    def head(self) -> Span:
        """Where its key stands, or else where it does."""
        return self.key_span or self.span

    def get(self, key: str) -> Node | None:
        return self.fields.get(key)

    def get_any_case(self, key: str) -> Node | None:
        """For a tree that the schema has not yet put in its canonical spelling."""
        return self.fields.get(key_in(self.fields, key))

    def plain(self) -> Any:
        """The value as JSON data."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def span_within(self, start: int, end: int) -> Span:
        """Where `text[start:end]` stands in the file."""
        starts, ends = self._located()
        first = starts[max(0, min(start, len(ends)))]
        last = ends[min(end, len(ends)) - 1] if ends and end > max(start, 0) else first
        return Span(self.span.source, first, max(first, last))

    def offset_of(self, file_offset: int) -> int | None:
        """The index in `text` of a place in the file; None outside this scalar."""
        if isinstance(self.value, dict | list):
            return None
        starts, ends = self._located()
        last = starts[-1] if self.style in QUOTED else self.span.end
        if not starts[0] <= file_offset <= last:
            return None
        return bisect_right(ends, file_offset)

    def _located(self) -> Offsets:
        if self._offsets is None:
            self._offsets = offsets(self.span, self.style, self.text)
        return self._offsets


def key_in(fields: dict[str, Node], key: str) -> str:
    """The key as the mapping spells it, or as it is given if the mapping lacks it."""
    if key in fields:
        return key
    return next((own for own in fields if own.lower() == key.lower()), key)

"""What each model call sent, from the run's records."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from flowc.diagnostics import counted
from flowc_runtime.cli.streams import harmless
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.requests import HEADING, Delta, expanded, parts_of

MOST_WRITTEN_OUT = 1_000_000
"""Characters. Past this the page holds each text once, and its script lays them out."""

_LABELS = {
    "system": "System",
    "user": "User",
    "assistant": "Assistant",
    "tool": "Result of {}",
    "call": "Assistant calls {}",
    "file": "With the file",
    "definition": "Tool on offer: {}",
    "schema": "Schema of the answer",
}


@dataclass
class Request:
    id: int
    pieces: list[str]

    @property
    def parts(self) -> list[tuple[str, str]]:
        """Each label and text."""
        return [(_label(p.kind, p.name), p.text) for p in parts_of(self.pieces)]

    @property
    def summary(self) -> str:
        headings = (piece for piece in self.pieces if piece.startswith(HEADING))
        kinds = [part.kind for part in parts_of(headings)]
        found = Counter(kinds)
        messages = sum(found[role] for role in ("system", "user", "assistant", "tool"))
        # Calls without words are a message too.
        messages += sum(
            kind == "call" and before not in ("call", "assistant")
            for before, kind in zip(["", *kinds], kinds)
        )
        words = [counted(messages, "message")]
        if found["definition"]:
            words.append(counted(found["definition"], "tool"))
        if found["schema"]:
            words.append("a schema")
        return ", ".join(words)


class Requests:
    def __init__(self, records: list[Record]) -> None:
        self._expanded = list(expanded(records))
        self._by_id = {r.id: Request(r.id, pieces) for r, pieces in self._expanded}
        self._latest: dict[str, int] = {}
        self._latest_ended: dict[str, int] = {}
        for record in records:
            has_ended = bool({"reply", "failure"} & set(record.outcome or ()))
            if has_ended:
                self._latest_ended[record.key.text] = record.id
            if has_ended or record.request:
                self._latest[record.key.text] = record.id

    def of(self, key: str, has_ended: bool) -> Request | None:
        """A call that was made again after a failure or an edit has several records."""
        latest = self._latest_ended if has_ended else self._latest
        return self._by_id.get(latest.get(key, 0))

    def for_script(self) -> list[tuple[int, Delta]]:
        """Each id and delta, with headings in words. Nothing, if all can be written out."""
        size = sum(sum(map(len, pieces)) for _, pieces in self._expanded)
        if size <= MOST_WRITTEN_OUT:
            return []
        return [
            (r.id, [_shown(p) if isinstance(p, str) else p for p in r.request or ()])
            for r, _ in self._expanded
        ]


def _shown(piece: str) -> str:
    if piece.startswith(HEADING):
        piece = HEADING + _label(*parts_of([piece])[0][:2])
    return harmless(piece)


def _label(kind: str, name: str) -> str:
    return _LABELS[kind].format(name)

"""Keeps what was sent to models, in space that grows with the run and not its square.

Most of a request repeats an earlier one, often inside a single message that has grown.
So a request is cut into pieces, a heading for each part and then its paragraphs, and its
record holds a delta: each new piece, and `[record id, start, end]` for each range of
pieces that an earlier record's request has.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from flowc_runtime.core.effects import SentRequest
from flowc_runtime.durable.records import Record

Delta = list[Any]
HEADING, TEXT = "=", "+"
"""The first character of a piece."""

_PARAGRAPH_END = re.compile(r"(?<=\n\n)(?=[^\n])")


class Part(NamedTuple):
    kind: str
    """A message's role, or `call`, `file`, `definition` (of a tool) or `schema`."""
    name: str
    """The tool that it is about, if any."""
    text: str


class _Earlier(NamedTuple):
    id: int
    pieces: list[str]
    positions: dict[str, int]


class RequestEncoder:
    def __init__(self, records: Iterable[Record], mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._stored: dict[str, tuple[int, int]] = {}
        self._latest: dict[str, _Earlier] = {}
        """By step, and under the empty name that of any step."""
        for record, pieces in expanded(records):
            self._remember(record, pieces)

    def encode(self, record: Record, sent: SentRequest) -> Delta:
        """Later deltas may refer to this one, so it must be saved in `record`."""
        pieces = [piece for part in _parts(sent) for piece in self._pieces(part)]
        similar = [self._latest[n] for n in (record.step, "") if n in self._latest]
        delta: Delta = []
        for piece in pieces:
            places = [
                (e.id, e.positions[piece]) for e in similar if piece in e.positions
            ]
            place = places[0] if places else self._stored.get(piece)
            last = delta[-1] if delta and isinstance(delta[-1], list) else None
            if place is None:
                delta.append(piece)
            elif last and _goes_on(last, piece, place, similar):
                last[2] += 1
            else:
                delta.append([*place, place[1] + 1])
        self._remember(record, pieces)
        return delta

    def _pieces(self, part: Part) -> Iterator[str]:
        yield f"{HEADING}{part.kind} {self._mask(part.name)}"
        # Masked before it is cut, as a secret may span paragraphs.
        yield from (TEXT + each for each in _PARAGRAPH_END.split(self._mask(part.text)))

    def _remember(self, record: Record, pieces: list[str]) -> None:
        positions: dict[str, int] = {}
        for position, piece in enumerate(pieces):
            positions.setdefault(piece, position)
            self._stored.setdefault(piece, (record.id, position))
        earlier = _Earlier(record.id, pieces, positions)
        self._latest[record.step] = self._latest[""] = earlier


def _goes_on(
    copied: list[int], piece: str, place: tuple[int, int], similar: list[_Earlier]
) -> bool:
    """Whether the piece is the one that follows the range."""
    source, _, end = copied
    return place == (source, end) or any(
        each.id == source and each.pieces[end : end + 1] == [piece] for each in similar
    )


def expanded(records: Iterable[Record]) -> Iterator[tuple[Record, list[str]]]:
    """Each record that has a request, with all its pieces. It takes dropped ones too."""
    known: dict[int, list[str]] = {}
    for record in sorted(records, key=lambda record: record.ended):
        if record.request is not None:
            pieces = known[record.id] = []
            for each in record.request:
                is_new = isinstance(each, str)
                pieces += [each] if is_new else known[each[0]][each[1] : each[2]]
            yield record, pieces


def parts_of(pieces: Iterable[str]) -> list[Part]:
    found: list[tuple[str, list[str]]] = []
    for piece in pieces:
        if piece.startswith(HEADING):
            found.append((piece[1:], []))
        else:
            found[-1][1].append(piece[1:])
    return [Part(*head.partition(" ")[::2], "".join(texts)) for head, texts in found]


def _parts(sent: SentRequest) -> Iterator[Part]:
    called: dict[str, str] = {}
    for message in sent.messages:
        if message.content or not message.calls:
            yield Part(message.role, called.get(message.call_id, ""), message.content)
        for file in message.files:
            yield Part("file", "", json.dumps(file.reference(), ensure_ascii=False))
        for call in message.calls:
            called[call.id] = call.name
            yield Part("call", call.name, call.arguments)
    for tool in sent.tools:
        parameters = json.dumps(tool.parameters, ensure_ascii=False)
        yield Part("definition", tool.name, f"{tool.description}\n{parameters}".strip())
    if sent.schema is not None:
        yield Part("schema", "", json.dumps(sent.schema, ensure_ascii=False))

"""Where each character of a scalar's value stands in the file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from flowc.source import Span

Offsets = tuple[Sequence[int], Sequence[int]]
"""The start and end of each character. One more start marks the end of the value."""

_BREAK = r"(?:\r\n?|[\n\x85\u2028\u2029])"
_BREAKS = rf"(?:{_BREAK}[ \t]*+)++"
_FOLD = rf"(?P<fold>[ \t]*+{_BREAKS})|(?P<spaces>[ \t]+)"
_ESCAPE = r"\\(?:u[dD][89abAB]..\\u....|x..|u....|U.{8}|.)"
_PIECES = {
    "": rf"{_FOLD}|.",
    "'": rf"{_FOLD}|''|.",
    '"': rf"{_FOLD}|(?P<join>\\{_BREAKS})|{_ESCAPE}|.",
    "json": rf"{_ESCAPE}|.",
}
QUOTED = ("'", '"', "json")


def offsets(span: Span, style: str, text: str) -> Offsets:
    written = span.source.text[span.start : span.end]
    quoted = style in QUOTED
    if quoted:
        written = written[1:-1]
    base = span.start + quoted
    if written == text:
        end = base + len(text) + 1
        return range(base, end), range(base + 1, end)
    block = style in ("|", ">")
    pieces = list(_in_block(written, text) if block else _in_flow(written, style))
    if not pieces or len(pieces) != len(text):
        return [span.start + quoted] * (len(text) + 1), [span.end] * len(text)
    starts = [base + start for start, _ in pieces]
    ends = [base + end for _, end in pieces]
    return [*starts, ends[-1]], ends


def _in_flow(written: str, style: str) -> Iterator[tuple[int, int]]:
    for piece in re.finditer(_PIECES[style], written):
        if piece.lastgroup is None:
            yield piece.span()
        elif piece.lastgroup == "spaces":
            yield from ((at, at + 1) for at in range(*piece.span()))
        else:
            breaks = list(re.compile(_BREAK).finditer(written, *piece.span()))
            # The first break is dropped, unless it is alone and so becomes a space.
            kept = piece.lastgroup == "fold" and (
                len(breaks) == 1 or breaks[0][0] in "\u2028\u2029"
            )
            yield from (found.span() for found in breaks[0 if kept else 1 :])


def _in_block(written: str, text: str) -> Iterator[tuple[int, int]]:
    """Matches the value to its lines, which differ only in indentation and breaks."""
    header = re.search(_BREAK, written)
    if header is None:
        return
    indent = _indentation(written[header.end() :]) - _indentation(text)
    pattern = re.compile(rf"({_BREAK}) {{0,{max(indent, 0)}}}|.")
    pieces = pattern.finditer(written, header.start())
    next(pieces)
    for character in text:
        for piece in pieces:
            if piece[0] == character or (piece[1] and character.isspace()):
                yield piece.span(1 if piece[1] else 0)
                break


def _indentation(text: str) -> int:
    """That of the first line that holds anything."""
    lead = text[: len(text) - len(text.lstrip(" \r\n"))]
    return len(lead) - len(lead.rstrip(" "))

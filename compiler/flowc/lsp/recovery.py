"""Makes a half-typed file readable, so that the compiler can say what is in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from flowc.diagnostics import Problems
from flowc.source import Source
from flowc.syntax import parse
from flowc.syntax.files import is_json

FILLER = "_x_"
"""Stands at the cursor, so that an empty value or a trailing space is not lost."""

_MOST_CHARACTERS = 1_000_000
"""How much may be parsed in the search for a repair."""
_MOST_TRIES = 200
_CLOSERS = {"{": "}", "[": "]"}
_YAML_LEAD = re.compile(r"(?P<indent> *)(?:- +)*(?P<key>[\w$.-]+: +)?(?:&\S+ +)?")
_YAML_ENTRY = re.compile(r" *(?:-|[\w$.-]+:)(?: |$)")
_YAML_TOKEN = re.compile(
    r"""(?<![^\s\[{,])(?:"(?:[^"\\]|\\.)*+(?P<double>")?"""
    r"""|'(?:[^']|'')*+(?P<single>')?|#.*)|[][{}]"""
)
_JSON_TOKEN = re.compile(
    r'//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*+(?P<closed>")?|[][{}:,]|[^][{}:,"\s]+'
)
_JSON_WORD = re.compile(r"true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_COLON = re.compile(r"\s*:")


@dataclass(frozen=True)
class Repaired:
    source: Source
    insertions: tuple[tuple[int, int], ...] = ()
    """The offset and length of each, in the text as it was at that time."""

    def insert(self, at: int, words: str) -> Repaired:
        text = self.source.text
        source = Source(self.source.name, text[:at] + words + text[at:])
        return Repaired(source, (*self.insertions, (at, len(words))))

    def blank(self, start: int, end: int) -> Repaired:
        text = self.source.text
        text = text[:start] + " " * (end - start) + text[end:]
        return Repaired(Source(self.source.name, text), self.insertions)

    def forward(self, offset: int) -> int:
        """Where a place in the text as typed has moved to."""
        for at, length in self.insertions:
            if at < offset:
                offset += length
        return offset

    def back(self, offset: int) -> int:
        for at, length in reversed(self.insertions):
            offset -= max(0, min(length, offset - at))
        return offset


def repair(source: Source, cursor: int | None = None) -> tuple[Repaired, int]:
    """The file, readable if it can be made so, and where `FILLER` was put in it."""
    typed = Repaired(source)
    draft = typed if cursor is None else typed.insert(cursor, FILLER)
    if _fault(draft) is not None:
        draft = (_repair_json if is_json(source) else _repair_yaml)(draft, cursor)
    return draft, 0 if cursor is None else _filler(draft)


def _filler(draft: Repaired) -> int:
    """Where `FILLER`, the first insertion, now starts."""
    (cursor, _), *later = draft.insertions
    return Repaired(draft.source, tuple(later)).forward(cursor + 1) - 1


def _fault(draft: Repaired) -> int | None:
    """Where reading stops, in the text as typed."""
    problems = Problems()
    return (
        None if parse(draft.source, problems) else draft.back(problems[-1].span.start)
    )


def _repair_yaml(draft: Repaired, cursor: int | None) -> Repaired:
    """Keeps whichever small edit lets the parser read furthest, until it reads all."""
    tries = min(_MOST_TRIES, _MOST_CHARACTERS // (len(draft.source.text) + 1))
    for at, closers in reversed(list(_left_open(draft.source))[:_MOST_TRIES]):
        draft = draft.insert(at, closers)
    reached = _fault(draft)
    while reached is not None:
        before = draft
        for edited in _edits(before, reached, cursor):
            if (fault := _fault(edited)) is None:
                return edited
            if (tries := tries - 1) <= 0:
                return draft
            if fault > reached:
                draft, reached = edited, fault
        if draft is before:
            break
    return draft


def _left_open(source: Source) -> Iterator[tuple[int, str]]:
    """Quotes and brackets whose next line is not indented to go on with them.

    The parser is no guide to these: it reads on to the next quote, however far.
    """
    lines = list(re.finditer(r"(?m)^( *)\S.*", source.text))
    for line, following in pairwise(lines):
        if (closers := _unclosed(line[0])) and (lead := _YAML_LEAD.match(line[0])):
            own = lead.start("key") if lead["key"] else len(lead["indent"])
            if len(following[1]) <= own and _YAML_ENTRY.match(following[0]):
                yield line.end(), closers


def _edits(draft: Repaired, fault: int, cursor: int | None) -> Iterator[Repaired]:
    """Those that lose nothing come first."""
    source = draft.source
    lines = source.text.split("\n")
    last = source.position(draft.forward(fault))[0] - 1
    above = [number for number in range(last, -1, -1) if lines[number].strip()]
    unclosed = [number for number in above if _unclosed(lines[number])]
    own = [] if cursor is None else [source.position(_filler(draft))[0] - 1]
    suspects = list(dict.fromkeys([*own, *unclosed[:3], *above[:2]]))
    for number in suspects:
        line, start = lines[number], source.line_starts[number]
        closers = _unclosed(line)
        endings = [closers[:count] for count in range(len(closers), 0, -1)]
        for ending in [*endings, f"{closers},"] if closers else [":", ","]:
            yield draft.insert(start + len(line), ending)
    if cursor is not None:
        for ending in ('"', "'", "]", "}"):
            yield draft.insert(_filler(draft) + len(FILLER), ending)
    for number in suspects:
        if number not in own:
            start = source.line_starts[number]
            yield draft.blank(start, start + len(lines[number]))


def _unclosed(line: str) -> str:
    """What would close the quote and the brackets that a line of YAML leaves open."""
    lead = _YAML_LEAD.match(line)
    value = line[lead.end() if lead else 0 :]
    if not value.startswith(("'", '"', "[", "{")):
        return ""
    closers = ""
    for token in _YAML_TOKEN.finditer(value):
        first = token[0][0]
        if first in _CLOSERS:
            closers = _CLOSERS[first] + closers
        elif first in "]}":
            closers = closers[1:]
        elif first != "#" and not token.lastgroup:
            closers = first + closers
    return closers


def _repair_json(draft: Repaired, cursor: int | None) -> Repaired:
    text = draft.source.text
    if cursor is not None:
        before = _quotes(text[:cursor].rpartition("\n")[2])
        after = _quotes(text[cursor:].partition("\n")[0])
        if before % 2 and after and not after % 2:
            draft = draft.insert(cursor + len(FILLER), '"')
    missing = list(_missing_from_json(draft.source.text))
    for at, words in reversed(missing[:_MOST_TRIES]):
        draft = draft.insert(at, words)
    return draft


def _quotes(line: str) -> int:
    return re.sub(r"\\.", "", line).count('"')


def _missing_from_json(text: str) -> Iterator[tuple[int, str]]:
    """The quotes, commas, values and brackets that JSON lacks, and where."""
    closers: list[str] = []
    wanted, at = "value", 0
    to_finish = {"colon": ":null", "value": "null"}
    while token := _JSON_TOKEN.search(text, at):
        word = token[0]
        start = token.start()
        at = token.end()
        if word.startswith(("//", "/*")):
            continue
        if word == ":":
            wanted = "value"
            continue
        if word in ",]}":
            yield start, to_finish.get(wanted, "")
            while word in closers and (closer := closers.pop()) != word:
                yield start, closer
            wanted = "entry" if word == "," else "comma"
            continue
        is_key = bool(_COLON.match(text, at))
        if wanted == "colon" or (wanted == "value" and is_key and closers):
            yield start, to_finish[wanted]
            wanted = "comma"
        # A key cannot stand in a list, nor a bracket in place of a key.
        left_open = "]" if is_key else "}" if word in _CLOSERS else ""
        if wanted != "value" and closers[1:] and closers[-1] == left_open:
            yield start, closers.pop()
            wanted = "comma"
        if wanted == "comma":
            yield start, ","
        wanted = "colon" if wanted != "value" and closers[-1:] == ["}"] else "comma"
        if word in _CLOSERS:
            closers.append(_CLOSERS[word])
            wanted = "entry"
        elif word.startswith('"') and not token["closed"]:
            at = at if "{" in word else start + len(word.rstrip(" ,]}"))
            yield at, '"'
        elif not word.startswith('"') and not _JSON_WORD.fullmatch(word):
            yield from ((start, '"'), (at, '"'))
    yield len(text), f"\n{to_finish.get(wanted, '')}{''.join(reversed(closers))}"

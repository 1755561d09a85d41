"""Pieces of Python, and the one way in which a spec's text becomes one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from flowc.ir.imports import is_plain_name

WIDTH = 72
_LONGEST_WHOLE = 79
"""Black would put the pieces of a shorter text back on one line."""
_MOST_LINES = 1000
"""Black's time grows with the square of a literal's lines."""
_LINE = 88
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_WORDS = re.compile(r"[^ \n]*(?:\n+| +|$)")


class Precedence(IntEnum):
    """How tightly a piece holds together."""

    LINES = 0
    TERNARY = 1
    OR = 2
    AND = 3
    NOT = 4
    COMPARISON = 5
    SUM = 6
    PRODUCT = 7
    SIGN = 8
    POWER = 9
    ATOM = 10


class Code(NamedTuple):
    source: str
    precedence: Precedence = Precedence.ATOM

    def at(self, least: int = Precedence.ATOM) -> str:
        return self.source if self.precedence >= least else f"({self.source})"

    @property
    def item(self) -> str:
        """As a keyword argument, or in a list or dict."""
        return self.at(Precedence.TERNARY)


def escaped(text: str) -> str:
    if text.isprintable() and '"' not in text and "\\" not in text:
        return text
    return "".join(
        _ESCAPES.get(c) or (c if c.isprintable() else ascii(c)[1:-1]) for c in text
    )


def quoted(text: str) -> str:
    return f'"{escaped(text)}"'


def raw_string(text: str) -> Code:
    """For a pattern, whose backslashes are best read as they were written."""
    can_be = text.isprintable() and '"' not in text and not text.endswith("\\")
    return Code(f'r"{text}"' if can_be and "\\" in text else quoted(text))


def string(parts: Iterable[str | Code]) -> Code:
    """Text and the fields between it, as a literal with a line for each of the text's."""
    lines: list[list[str | Code]] = [[]]
    words = [
        w
        for p in parts
        for w in (_WORDS.findall(p) if isinstance(p, str) else [p])
        if w
    ]
    sizes = [
        len(escaped(w)) if isinstance(w, str) else len(w.source) + 2 for w in words
    ]
    is_long = sum(sizes) > _LONGEST_WHOLE
    width = 0
    for word, size in zip(words, sizes):
        last = lines[-1][-1] if lines[-1] else ""
        ending = last[-1:] if isinstance(last, str) else ""
        may_break = ending == " " or width > WIDTH
        if is_long and (ending == "\n" or (may_break and width + size > WIDTH)):
            lines.append([])
            width = 0
        lines[-1].append(word)
        width += size
    if (each := len(lines) // _MOST_LINES + 1) > 1:
        groups = (lines[start : start + each] for start in range(0, len(lines), each))
        lines = [[word for line in group for word in line] for group in groups]
    return Code(
        " ".join(map(_line, lines)), Precedence.LINES if lines[1:] else Precedence.ATOM
    )


def _line(words: list[str | Code]) -> str:
    if all(isinstance(word, str) for word in words):
        return quoted("".join(map(str, words)))
    inside = (
        (
            escaped(w).replace("{", "{{").replace("}", "}}")
            if isinstance(w, str)
            else f"{{{w.source}}}"
        )
        for w in words
    )
    return f'f"{"".join(inside)}"'


def as_field(code: Code) -> Code | None:
    """The code as it can stand in an f-string of Python 3.11, if it is short and can."""
    if len(code.source) > WIDTH - 2 or re.search(r"""[\\'#{}]""", code.source):
        return None
    return Code(code.source.replace('"', "'"))


def literal(value: object) -> Code:
    """JSON data."""
    if isinstance(value, str):
        return string([value])
    if isinstance(value, list | tuple):
        return list_of(map(literal, value))
    if isinstance(value, dict):
        return dict_of({key: literal(item) for key, item in value.items()})
    return Code(repr(value), Precedence.SIGN)


def list_of(items: Iterable[Code]) -> Code:
    return Code(f"[{', '.join(item.item for item in items)}]")


def dict_of(entries: Mapping[str, Code]) -> Code:
    return Code(
        f"{{{', '.join(f'{quoted(k)}: {v.item}' for k, v in entries.items())}}}"
    )


def call(
    function: str,
    /,
    *args: Code,
    keywords: Mapping[str, Code] | None = None,
    spread: bool = False,
) -> Code:
    """`spread` puts each argument on a line of its own, for diffs."""
    keywords = keywords or {}
    written = [arg.source for arg in args]
    for name, code in keywords.items():
        is_wide = code.source[0] == '"' and len(f"    {name}={code.source},") > _LINE
        if is_plain_name(name):
            written.append(
                f"{name}=({code.source})" if is_wide else f"{name}={code.item}"
            )
    if odd := {
        name: code for name, code in keywords.items() if not is_plain_name(name)
    }:
        written.append(f"**{dict_of(odd).source}")
    trailing_comma = "," if spread and keywords else ""
    return Code(f"{function}({', '.join(written)}{trailing_comma})")


def comparison(left: Code, op: str, right: Code) -> Code:
    sides = left.at(Precedence.SUM), right.at(Precedence.SUM)
    return Code(f" {op} ".join(sides), Precedence.COMPARISON)


def not_(code: Code) -> Code:
    return Code(f"not {code.at()}", Precedence.NOT)


def ternary(then: Code, test: Code, otherwise: Code) -> Code:
    return Code(
        f"{then.at(Precedence.OR)} if {test.at(Precedence.OR)} else {otherwise.item}",
        Precedence.TERNARY,
    )


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines or ["pass"]]

"""The expression that leads up to a cursor. Jinja's parser takes only finished ones."""

from __future__ import annotations

import re
from dataclasses import dataclass

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(rf"""{_STRING}|(?P<open>["'].*\Z)|\w+|[=!<>]=|\S""")
_TAG = re.compile(
    r"\{%[-+]?\s*raw\s*[-+]?%\}(?s:.*?)(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z)"
    rf"""|\{{(?P<kind>[{{%])[-+]?(?P<body>(?:{_STRING}|["'][^\n{{}}]*\Z"""
    r"|(?!\}\}|%\}|\{[{%])(?s:.))*+)(?P<end>\}\}|%\})?"
)
_FOR = re.compile(r"(?s)\s*for\s+(\w+)\s+in\b(.*?)[-+]?")
REST_OF_WORD = re.compile(r"\w*")
KEYWORDS = frozenset({"and", "or", "not", "in", "is", "if", "elif", "else", "for"})


@dataclass(frozen=True)
class Loop:
    name: str
    start: int
    """Where the name stands in the template."""
    items: str


@dataclass(frozen=True)
class Fragment:
    tokens: list[str]
    """Those before the word at the cursor."""
    word: str
    """As much of it as stands before the cursor."""
    quote: str
    """The quote that the word follows, if it is in a string."""
    loops: list[Loop]
    in_tag: bool
    """Whether this is `{% … %}`."""

    def follows(self, *words: str) -> bool:
        return bool(self.tokens) and self.tokens[-1] in words


def fragment(before: str, bare: bool) -> Fragment | None:
    """None if the text so far ends outside any expression."""
    if bare:
        return _split(before, [], in_tag=False)
    loops: list[Loop] = []
    for tag in _TAG.finditer(before):
        if tag["kind"] and not tag["end"] and tag.end() == len(before):
            return _split(tag["body"], loops, in_tag=tag["kind"] == "%")
        if tag["kind"] != "%":
            continue
        if loop := _FOR.fullmatch(tag["body"]):
            loops.append(Loop(loop[1], tag.start("body") + loop.start(1), loop[2]))
        elif tag["body"].strip("-+ \n") == "endfor":
            del loops[-1:]
    return None


def _split(body: str, loops: list[Loop], in_tag: bool) -> Fragment:
    found = list(_TOKEN.finditer(body))
    tokens = [token[0] for token in found]
    if found and found[-1]["open"]:
        return Fragment(tokens[:-1], tokens[-1][1:], tokens[-1][0], loops, in_tag)
    word = tokens.pop() if re.fullmatch(r"\w", body[-1:]) else ""
    return Fragment(tokens, word, "", loops, in_tag)


def ends_value(token: str) -> bool:
    return token not in KEYWORDS and bool(re.match(r"""[\w"')\]]""", token))


def operand(tokens: list[str]) -> str:
    """The value that the tokens end with: a name with its fields, indexes and filters."""
    start = len(tokens)
    depth = 0
    while start:
        start -= 1
        token = tokens[start]
        before = tokens[start - 1] if start else ""
        depth += (token in (")", "]", "}")) - (token in ("(", "[", "{"))
        goes_on = token in (".", "|") or before in (".", "|")
        is_field = start > 1 and tokens[start - 2] == "."
        applied = token in ("(", "[") and (ends_value(before) or is_field)
        if depth <= 0 and not goes_on and not applied:
            break
    return " ".join(tokens[start:])

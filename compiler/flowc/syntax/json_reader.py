"""JSON, with comments and trailing commas, into nodes."""

from __future__ import annotations

import json
import re

from flowc.diagnostics import Problems
from flowc.source import Source
from flowc.syntax.nodes import Node
from flowc.syntax.reader import Reader, Unreadable, number

_BLANK = re.compile(r"(?:[\s\ufeff]++|//[^\n]*+|/\*(?s:.*?)\*/)*+")
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_WORD = re.compile(r"[\w.+-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_CONSTANTS = {"true": True, "false": False, "null": None}
# Not strict, so that a tab typed inside a string is a tab.
_DECODER = json.JSONDecoder(strict=False)


class JsonReader(Reader):
    def __init__(self, source: Source, problems: Problems) -> None:
        super().__init__(source, problems)
        self.text = source.text
        self.at = 0

    def read(self) -> Node | None:
        if not self._peek():
            return None
        root = self._value(1)
        if self._peek():
            hint = "Remove it, or look above for a bracket that closes too early."
            raise self._error("there is more text after the end of the JSON", hint)
        return root

    def _peek(self) -> str:
        """The next character that is neither space nor comment."""
        if blank := _BLANK.match(self.text, self.at):
            self.at = blank.end()
        return self.text[self.at : self.at + 1]

    def _value(self, depth: int) -> Node:
        first = self._peek()
        if first not in ("{", "["):
            node = self._string() if first == '"' else self._word()
            self.count(node.span, depth, 1, 0)
            return node
        start = self.at
        self.count(self.span(start, start + 1), depth, 1, 0)
        self.at += 1
        closer = "}" if first == "{" else "]"
        value: dict[str, Node] | list[Node] = {} if first == "{" else []
        while (following := self._peek()) != closer:
            if not following:
                self.at = start
                hint = f"Add the `{closer}` that ends it."
                raise self._error(f"this `{first}` is never closed", hint)
            if isinstance(value, dict):
                self.put(value, self._key(), self._value(depth + 1))
            else:
                value.append(self._value(depth + 1))
            self._comma(closer)
        self.at += 1
        return Node(value, self.span(start, self.at))

    def _comma(self, closer: str) -> None:
        end = self.at
        following = self._peek()
        if following == ",":
            self.at += 1
        elif following in ("]", "}") and following != closer:
            hint = f"Close what is still open with `{closer}` first."
            raise self._error(f"expected `{closer}` but found `{following}`", hint)
        elif following not in (closer, ""):
            hint = "Put a comma between entries."
            if "\n" not in self.text[end : self.at]:
                hint += ' Inside text, write a quote as `\\"`.'
            elif following == '"':
                self.at = end
            raise self._error(f"expected `,` or `{closer}`", hint)

    def _key(self) -> Node:
        if self._peek() != '"':
            hint = 'Write each entry as `"key": value`, with double quotes.'
            raise self._error("expected a key in double quotes", hint)
        key = self._string()
        if self._peek() != ":":
            hint = 'Write each entry as `"key": value`.'
            raise self._error("expected `:` after the key", hint)
        self.at += 1
        return key

    def _string(self) -> Node:
        written = _STRING.match(self.text, self.at)
        if written is None:
            hint = 'End it with `"` on the same line, and write a line break as `\\n`.'
            raise self._error("this text is never closed", hint)
        try:
            value = _DECODER.raw_decode(written[0])[0]
        except json.JSONDecodeError as error:
            self.at = self.text.rfind("\\", 0, self.at + error.pos + 1)
            hint = "Write a backslash as `\\\\`."
            raise self._error("this is no escape that JSON knows", hint) from None
        if _SURROGATE.search(value):
            raise Unreadable(
                self.span(*written.span()),
                "encoding",
                "this text holds half of a surrogate pair",
                "Write the character itself, or both halves, as in `\\ud83d\\ude00`.",
            )
        self.at = written.end()
        return Node(value, self.span(*written.span()), style="json")

    def _word(self) -> Node:
        found = _WORD.match(self.text, self.at)
        word = found[0] if found else ""
        if word not in _CONSTANTS and not _NUMBER.fullmatch(word):
            raise self._error(
                "expected a value",
                "Put text in double quotes. Only numbers, `true`, `false` and `null` "
                "go without.",
            )
        span = self.span(self.at, self.at + len(word))
        self.at = span.end
        value = _CONSTANTS[word] if word in _CONSTANTS else number(word)
        return Node(value, span, spelling="" if value is None else word)

    def _error(self, message: str, hint: str) -> Unreadable:
        if self.text.startswith("/*", self.at):
            message, hint = "this comment is never closed", "End it with `*/`."
        elif self.text.startswith("#", self.at):
            hint = "In JSON, start a comment with `//`."
        word = _WORD.match(self.text, self.at)
        end = word.end() if word else min(self.at + 1, len(self.text))
        return Unreadable(self.span(self.at, end), "syntax", message, hint)

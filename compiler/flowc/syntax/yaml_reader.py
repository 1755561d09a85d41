"""YAML into nodes, from libyaml's events. No tag ever builds an object."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from flowc.diagnostics import Problems, suggest
from flowc.source import Source, Span
from flowc.syntax.nodes import Node
from flowc.syntax.reader import Reader, Unreadable, number, quoted
from flowc.syntax.yaml_errors import QUOTE_TEMPLATE, explain

_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# YAML 1.2's numbers, except that `01234` stays text rather than lose a digit.
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
    r"|0x[0-9a-fA-F]++|0o[0-7]++"
)
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", f"{_STANDARD}str"}
_DATA_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null")}
_TAGS = {None, f"{_STANDARD}map", f"{_STANDARD}seq", *_TEXT_TAGS, *_DATA_TAGS}
_TAG_HINT = "Write plain data. If this is text that starts with `!`, quote it."
_ESCAPED_TAG = re.compile(r"(?:%[89a-fA-F][0-9a-fA-F])++")
_ANCHOR_AND_TAG = re.compile(r"(?:(?:&[\w-]++|!\S*+)(?:\s++|#.*+)*+)*+")
_FORBIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]"
)


@dataclass(frozen=True, slots=True)
class _Anchored:
    """A value that aliases can repeat, and what each repeat costs."""

    node: Node
    height: int
    values: int
    characters: int


class YamlReader(Reader):
    def __init__(self, source: Source, problems: Problems) -> None:
        super().__init__(source, problems)
        self.anchors: dict[str, _Anchored | None] = {}
        """None while the anchored value is still being read."""
        self.deepest = 0
        # libyaml's positions do not count a BOM.
        self.shift = int(source.text.startswith("\ufeff"))

    def read(self) -> Node | None:
        if found := _FORBIDDEN.search(self.source.text):
            code = ord(found[0])
            raise Unreadable(
                self.span(*found.span()),
                "encoding",
                f"YAML does not allow the control character U+{code:04X}",
                f"Remove it, or write it as `\\u{code:04x}` inside double quotes.",
            )
        self.next: Any = yaml.CBaseLoader(self.source.text).get_event
        try:
            return self._only_document()
        except yaml.MarkedYAMLError as error:
            refusal = explain(error, self.source)
            # A bare template is reported when it is met, and may then fail to parse.
            start = refusal.diagnostic.span.start
            last = self.problems[-1].span if self.problems else None
            if last and last.source is self.source and last.start == start:
                self.problems.pop()
            raise refusal from None
        except UnicodeDecodeError:  # Only a tag's %-escapes can spell such bytes.
            tag = _ESCAPED_TAG.search(self.source.text)
            span = self.span(*tag.span()) if tag else self.span(0, 0)
            message = "this tag is not supported"
            raise Unreadable(span, "unsupported-tag", message, _TAG_HINT) from None

    def _only_document(self) -> Node | None:
        root = None
        self.next()
        while not isinstance(start := self.next(), yaml.StreamEndEvent):
            node = self._node(self.next(), 1)
            self.next()
            if node.value is None:
                continue
            if root is not None:
                message = "a second YAML document starts here"
                hint = "Remove the `---`, or move what follows to a file of its own."
                self.problems.error(self._span(start), "syntax", message, hint)
                break
            root = node
        return root

    def _span(self, event: Any) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        return Span(self.source, start + self.shift, end + self.shift)

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor is None:
            return self._written(event, depth)
        self.anchors[event.anchor] = None
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = depth
        node = self._written(event, depth)
        self.anchors[event.anchor] = _Anchored(
            replace(node),
            self.deepest - depth,
            self.values - values,
            self.characters - characters,
        )
        self.deepest = max(deepest, self.deepest)
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        span = self._span(event)
        name = quoted(f"*{event.anchor}")
        if event.anchor not in self.anchors:
            hint = suggest(f"*{event.anchor}", [f"*{known}" for known in self.anchors])
            hint += " If this is text that starts with `*`, put it in quotes."
            message = f"the alias {name} has no anchor above it"
            raise Unreadable(span, "bad-alias", message, hint.lstrip())
        anchored = self.anchors[event.anchor]
        if anchored is None:
            message = f"the alias {name} stands inside the value that it repeats"
            hint = "Write the value out here: it cannot hold itself."
            raise Unreadable(span, "bad-alias", message, hint)
        depth += anchored.height
        self.deepest = max(self.deepest, depth)
        self.count(span, depth, anchored.values, anchored.characters)
        return replace(anchored.node)

    def _written(self, event: Any, depth: int) -> Node:
        span = self._span(event)
        if event.tag not in _TAGS:
            self.problems.error(
                span,
                "unsupported-tag",
                f"the tag {quoted(event.tag.replace(_STANDARD, '!!'))} is not supported",
                _TAG_HINT,
            )
        self.deepest = max(self.deepest, depth)
        if isinstance(event, yaml.ScalarEvent):
            self.count(span, depth, 1, len(event.value))
            return self._scalar(event, span)
        self.count(span, depth, 1, 0)
        if isinstance(event, yaml.SequenceStartEvent):
            items = []
            while not isinstance(last := self.next(), yaml.SequenceEndEvent):
                items.append(self._node(last, depth + 1))
            return Node(items, self.span(span.start, self._span(last).end))
        if event.flow_style and self.source.text.startswith("{{", span.end - 1):
            return self._unquoted_template(span, depth)
        return self._mapping(span.start, depth)

    def _scalar(self, event: Any, span: Span) -> Node:
        text, style = event.value, event.style or ""
        if event.anchor or event.tag:
            prefix = _ANCHOR_AND_TAG.match(self.source.text, span.start, span.end)
            span = self.span(prefix.end() if prefix else span.start, span.end)
        if event.tag in _DATA_TAGS or not (style or event.tag in _TEXT_TAGS):
            if text in _CONSTANTS:
                value = _CONSTANTS[text]
                return Node(value, span, spelling="" if value is None else text)
            if _NUMBER.fullmatch(text):
                return Node(number(text), span, spelling=text, style=style)
        return Node(text, span, style=style)

    def _mapping(self, start: int, depth: int) -> Node:
        fields: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := self.next(), yaml.MappingEndEvent):
            key = self._node(event, depth + 1)
            self.values -= 1  # As in JSON, a key is not a value.
            value = self._node(self.next(), depth + 1)
            if isinstance(key.value, dict | list):
                hint = "Put the key in quotes, or remove its brackets."
                self.problems.error(key.span, "syntax", "a key must be text", hint)
            elif key.value == "<<" and not key.style:
                self._merge(key, value, merged)
            else:
                if key.value is None:
                    key.value = self.source.text[key.span.start : key.span.end]
                self.put(fields, key, value)
        return Node(merged | fields, self.span(start, self._span(event).end))

    def _merge(self, key: Node, value: Node, merged: dict[str, Node]) -> None:
        for base in value.value if isinstance(value.value, list) else [value]:
            if not isinstance(base.value, dict):
                message = "`<<` merges only mappings"
                hint = "Give it the alias of a mapping, as in `<<: *base`."
                self.problems.error(key.span, "bad-alias", message, hint)
                return
            for name, node in base.value.items():
                merged.setdefault(name, node)

    def _unquoted_template(self, opening: Span, depth: int) -> Node:
        """`{{ x }}` parses as a mapping in a mapping. Goes on as if it were quoted."""
        level, span = 1, opening
        while level:
            event = self.next()
            level += isinstance(event, yaml.CollectionStartEvent)
            level -= isinstance(event, yaml.CollectionEndEvent)
            span = self.span(opening.end - 1, self._span(event).end)
            self.count(span, depth + level, 1, 0)
        self.problems.error(span, "syntax", *QUOTE_TEMPLATE)
        return Node(self.source.text[span.start : span.end], span)

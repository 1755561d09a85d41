"""A parsed spec into a tree in which every node fits the schema."""

from __future__ import annotations

import re
from dataclasses import replace

from flowc.diagnostics import Diagnostic, Problems, closest
from flowc.source import Source, Span
from flowc.syntax import schema_errors
from flowc.syntax.comments import cut_templates
from flowc.syntax.files import parse
from flowc.syntax.nodes import Node
from flowc.syntax.reader import duplicate, number, quoted
from flowc.syntax.schema import Subschema, root_schema, types_file_schema

_TYPES = {
    dict: ("object",),
    list: ("array",),
    str: ("string", "number", "integer"),
    bool: ("boolean", "string"),
    int: ("integer", "number", "string"),
    float: ("number", "integer", "string"),
    type(None): (),
}
"""The schema types that each kind of value can stand for, best first."""
_NUMERIC = re.compile(r"\s*+0{0,20}([0-9]++(?:\.[0-9]++)?)\s*+")
_TEMPLATED = ("task", "instructions", "prompt", "ask", "with")
_MAX_GUESSES = 500
"""Looking for a likely key is slow, and nobody reads more errors than this."""


def read_spec(
    source: Source, problems: Problems, root: Node | None = None
) -> Node | None:
    """The spec in its canonical spelling, without the parts that were reported.

    `root` stands in for what the file holds.
    """
    root = root or parse(source, problems)
    if root is None:
        return None
    if not isinstance(root.value, dict):
        problems.append(schema_errors.not_a_spec(root))
        return None
    return validated(root, root_schema(), "the spec", problems)


def validated(
    root: Node, schema: Subschema, subject: str, problems: Problems
) -> Node | None:
    validator = _Validator(root)
    valid = validator.validate(root, schema, subject)
    problems.extend(validator.found.values())
    return valid


def read_types_file(source: Source, problems: Problems) -> Node | None:
    """As `read_spec`, for a file under `imports`."""
    if (root := parse(source, problems)) is None:
        return None
    return validated(root, types_file_schema(), "an imported file", problems)


class _Validator:
    """Builds new nodes and changes none, since aliases share them."""

    def __init__(self, root: Node) -> None:
        self.found: dict[tuple[int, str], Diagnostic] = {}
        self.bound = {
            name
            for key, section in root.fields.items()
            if key.lower() == "bindings"
            for name in section.fields
        }

    def report(self, problem: Diagnostic) -> None:
        # A mistake under an anchor is met again at each alias.
        self.found.setdefault((problem.span.start, problem.message), problem)

    def validate(self, node: Node, subschema: Subschema, subject: str) -> Node | None:
        form = self._form(node, subschema)
        if form is None:
            self.report(schema_errors.wrong_type(node, subschema, subject))
            return None
        if isinstance(node.value, dict):
            return self._mapping(node, form, subject)
        if isinstance(node.value, list):
            return self._list(node, form, subject)
        value = _canonical(node, form)
        if error := form.error(value):
            self.report(schema_errors.broken_rule(node, error, subschema, subject))
            return None
        return node if value is node.value else replace(node, value=value)

    def _form(self, node: Node, subschema: Subschema) -> Subschema | None:
        """Which of the ways to write this place the node is an attempt at."""
        for wanted in (*_TYPES[type(node.value)], None):
            if forms := [form for form in subschema.forms if form.type == wanted]:
                if forms[0].name == "promptFile" and _is_text_in_braces(node):
                    return None
                # Fixed words come first, and a user's own binding is never one.
                fixed = node.text.lower() in forms[0].words
                return forms[0 if fixed and node.text not in self.bound else -1]
        return None

    def _list(self, node: Node, subschema: Subschema, subject: str) -> Node | None:
        if subschema.each is None:
            return node
        if error := subschema.error([None] * len(node.items)):
            self.report(schema_errors.broken_rule(node, error, subschema, subject))
            return None
        subject = f"an item of {subject.removeprefix('an item of ')}"
        tried = [self.validate(item, subschema.each, subject) for item in node.items]
        items = [item for item in tried if item]
        if len(items) < subschema.schema.get("minItems", 0):
            return None
        broken = {"*"} if len(items) < len(tried) else set()
        return Node(items, node.span, node.key_span, broken=broken)

    def _mapping(self, node: Node, subschema: Subschema, subject: str) -> Node | None:
        if not subschema.properties and subschema.each is None:
            return node
        fields: dict[str, Node] = {}
        broken: set[str] = set()
        for key, child in self._entries(node, subschema, subject, broken).items():
            place = subschema.properties.get(key, subschema.each)
            if _holds_templates(key, subschema):
                for problem in cut_templates(child):
                    self.report(problem)
            if place is None:
                fields[key] = child
            elif _is_absent(key, child, place, subschema):
                continue
            elif valid := self.validate(child, place, quoted(key)):
                fields[key] = valid
            else:
                broken.add(key)
        missing = [key for key in subschema.required if key not in fields]
        if unreported := [key for key in missing if key not in broken]:
            self.report(
                schema_errors.missing_keys(node, unreported, subschema, subject)
            )
        return None if missing else Node(fields, node.span, node.key_span, "", broken)

    def _entries(
        self, node: Node, subschema: Subschema, subject: str, broken: set[str]
    ) -> dict[str, Node]:
        """The mapping's values under the keys that they were meant for."""
        entries: dict[str, Node] = {}
        given = {key.lower() for key in node.fields}
        for written, child in node.fields.items():
            key = subschema.keys.get(
                written.lower(), None if subschema.closed else written
            )
            if key is None:
                key = self._meant(written, subschema, given)
                self.report(
                    schema_errors.unknown_key(written, child, key, subschema, subject)
                )
                if key is None:
                    broken.add("?")
                    continue
                given.add(key.lower())
                if self._form(child, subschema.properties[key]) is None:
                    broken.add(key)
                    continue
            if key not in entries or _is_merged(entries[key], node.span):
                entries[key] = child
            else:
                self.report(duplicate(key, child, entries[key]))
        return entries

    def _meant(self, written: str, subschema: Subschema, given: set[str]) -> str | None:
        if len(self.found) > _MAX_GUESSES or len(written) > 100:
            return None
        key = closest(written.partition(":")[0], subschema.properties)
        return None if key is None or key.lower() in given else key


def _canonical(node: Node, subschema: Subschema) -> str | int | float | bool | None:
    value = node.value
    assert not isinstance(value, dict | list)
    if subschema.type == "string":
        return (
            subschema.words.get(node.text.lower(), node.text)
            if subschema.words
            else node.text
        )
    if subschema.type not in ("integer", "number"):
        return value
    may_be_text = "string" in subschema.types or not node.style
    if isinstance(value, str) and may_be_text and (found := _NUMERIC.fullmatch(value)):
        value = number(found[1])
    if subschema.type == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _is_text_in_braces(node: Node) -> bool:
    """YAML reads `{topic}` as a mapping."""
    keys = node.fields
    return "file" not in keys and all(child.value is None for child in keys.values())


def _holds_templates(key: str, parent: Subschema) -> bool:
    is_result = key == "output" and parent is root_schema()
    return is_result or (key in _TEMPLATED and key in parent.properties)


def _is_absent(key: str, node: Node, place: Subschema, parent: Subschema) -> bool:
    """Whether a key's value is empty, and so counts as not given."""
    if key not in parent.properties:
        return node.value is None and place.name != "type"
    if node.value is None:
        return (parent.name, key) != ("typeDetails", "default")
    if node.value not in ("", []) or key in parent.required or key == "enum":
        return False
    # Empty text and an empty list are values in their own right wherever they fit.
    return all(form.error(node.value) for form in place.forms)


def _is_merged(child: Node, mapping: Span) -> bool:
    """Whether `<<` brought this entry, so that the mapping's own may replace it."""
    return child.key_span is not None and child.key_span.start < mapping.start

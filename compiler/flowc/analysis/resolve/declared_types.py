"""Reads the types written under `inputs`, `output` and `types`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flowc.analysis.resolve.written_values import read_scalar, read_value
from flowc.diagnostics import Problems, clipped, closest, listed
from flowc.ir import types
from flowc.ir.patterns import pattern_fault
from flowc.ir.scalars import DECIMAL, SCALARS, Facets, Scalar
from flowc.ir.types import UNKNOWN, Enum, Field, ListOf, Nullable, Record, Type, Union
from flowc.ir.variants import own_fields
from flowc.source import Span
from flowc.syntax import Node

_FOR_ANY = ("type", "description", "default", "nullable", "untrusted")
_WORDS_FOR = {
    "array": ("items", "minItems", "maxItems"),
    "object": ("properties",),
    "oneOf": ("oneOf",),
    **{name: scalar.kind.keywords for name, scalar in SCALARS.items()},
}
_MOST_BRACKETS = 16


class TypeReader:
    def __init__(
        self,
        find: Callable[[str, Node], Type | None],
        names: Callable[[], list[str]],
        problems: Problems,
    ) -> None:
        """`find` gives the type of a name under `types`, and `names` lists them."""
        self._find = find
        self._names = names
        self._problems = problems
        self._records: dict[Span, Record] = {}
        """By where they are written. An alias stands where its anchor does, so the two
        are one type."""
        self.depth = 0
        self._reads_inputs = False

    def inputs(self, node: Node | None) -> Record:
        self._reads_inputs = True
        found = self.record(node, "inputs")
        self._reads_inputs = False
        return found

    def record(self, node: Node | None, name: str) -> Record:
        """From a mapping of names to types."""
        fields = {}
        for key, declared in (node.fields if node else {}).items():
            type_ = self.type(declared, f"{name} {key}", is_field=True)
            given, about = declared.get("default"), declared.get("description")
            is_own = about and about.text != types.facets_of(type_).description
            fields[key] = Field(
                type_,
                read_value(given, type_, self._problems) if given else None,
                about.text if about and is_own else "",
            )
        for key in sorted(node.broken - {"?"}) if node else ():
            fields[key] = Field(UNKNOWN)
        return Record(name, fields, partial=bool(node and node.broken))

    def output(self, node: Node, name: str) -> Type:
        """Under a step's `output`, a mapping is fields, and anything else is a type."""
        if not isinstance(node.value, dict):
            return self.type(node, name)
        if node.span not in self._records:
            self._records[node.span] = self.record(node, name)
        return self._records[node.span]

    def named(self, node: Node, name: str) -> Type:
        """What stands under a name in `types`. Only a new class is a new type."""
        if default := node.get("default"):
            hint = f"Give it where the type is used: `{{type: {name}, default: …}}`."
            return self._fail(default, "a named type has no default", hint)
        type_ = self.type(node, name)
        if isinstance(record := types.non_null(type_), Record) and node.get(
            "properties"
        ):
            if record is not type_:
                hint = f"Write `{name}?` where it is used."
                return self._fail(node, "a named object cannot be nullable", hint)
            return replace(record, name=name, is_named=True)
        # The module tells by identity where to write the name.
        is_value = isinstance(type_, Scalar | Enum | ListOf | Union | Nullable)
        return replace(type_) if is_value else type_  # type: ignore[type-var]

    def type(self, node: Node, name: str, is_field: bool = False) -> Type:
        """`name` is for the class of an object."""
        if node.broken:
            return UNKNOWN
        if isinstance(node.value, str):
            return self._spelt(node.value, node)
        self.depth += 1
        if node.items:
            found: Type = ListOf(self.type(node.items[0], f"{name} item"))
        else:
            found = self._detailed(node, name, is_field)
        self.depth -= 1
        return found

    def _spelt(self, text: str, at: Node) -> Type:
        """`string`, `Invoice`, `date?` or `[Line]?`."""
        plain = text.strip().removesuffix("?").rstrip()
        found: Type | None
        if plain[:1] + plain[-1:] == "[]" and plain.count("[") <= _MOST_BRACKETS:
            found = ListOf(self._spelt(plain[1:-1], at))
        elif (found := SCALARS.get(plain.lower()) or self._find(plain, at)) is None:
            known = [*self._names(), *SCALARS] if plain.isidentifier() else []
            meant = closest(plain[:100], known)
            hint = (
                f"A type is {listed(SCALARS, 'or')}, a name under `types`, a list such "
                "as `[string]`, or a mapping such as `{enum: [a, b]}`."
            )
            message = f"`{clipped(plain, 60)}` is not a type"
            hint = f"Did you mean `{meant}`?" if meant else hint
            self._problems.error(at.span, "bad-value", message, hint)
            return UNKNOWN
        return types.nullable(found) if text.rstrip().endswith("?") else found

    def _detailed(self, node: Node, name: str, is_field: bool) -> Type:
        words = node.fields
        written = _kind(node)
        if written is None:
            hint = "Add `type`, `enum`, `items`, `properties` or `oneOf`."
            return self._fail(node, "this declares no type", hint)
        kind = written.removesuffix("?")
        kind = kind.lower() if kind.lower() in _WORDS_FOR else kind
        is_built_in = kind in _WORDS_FOR and (kind != "oneOf" or kind in words)
        found = UNKNOWN if is_built_in else self._spelt(kind, words["type"])
        if not is_built_in and found is UNKNOWN:
            return UNKNOWN
        for word, given in words.items():
            if word not in (*_FOR_ANY, *_WORDS_FOR.get(kind, ())):
                message = f"`{word}` does not apply to the type `{kind}`"
                return self._fail(given, message, "Remove it, or change the type.")
        if "untrusted" in words and not self._reads_inputs:
            hint = "Mark the input, function step, plugin or server that the text comes from."
            message = "`untrusted` does not apply to this type, which is no input's"
            self._problems.error(
                words["untrusted"].head, "misplaced-key", message, hint
            )
        if is_built_in:
            found = self._built_in(node, kind, name)
        elif not is_field and (about := words.get("description")):
            message = f"only a field can give `{kind}` a description of its own"
            self._problems.warning(about.head, "unused-key", message, "Remove it.")
        default, allowed = words.get("default"), words.get("nullable")
        is_null = written.endswith("?") or bool(default and default.value is None)
        if allowed and not allowed.value and (is_null or isinstance(found, Nullable)):
            hint = "Remove `nullable: false`, or the `?` or `default: null`."
            return self._fail(allowed, "this both allows null and forbids it", hint)
        return (
            types.nullable(found) if is_null or (allowed and allowed.value) else found
        )

    def _built_in(self, node: Node, kind: str, name: str) -> Type:
        words = node.fields
        if (facets := self._facets(node, kind)) is None:
            return UNKNOWN
        if "enum" in words:
            return self._enum(node, kind, facets)
        if kind in SCALARS:
            return replace(SCALARS[kind], facets=facets)
        if (needed := _WORDS_FOR[kind][0]) not in words:
            hint = f"Say what it holds under `{needed}`."
            return self._fail(node, f"an {kind} needs `{needed}`", hint)
        if kind == "array":
            return ListOf(self.type(words["items"], f"{name} item"), facets)
        if kind == "oneOf":
            return self._one_of(words["oneOf"], facets)
        # The same fields under another description are another class.
        span = words["properties"].span if facets == Facets() else node.span
        if span not in self._records:
            record = self.record(words["properties"], name)
            self._records[span] = replace(record, facets=facets)
        return self._records[span]

    def _facets(self, node: Node, kind: str) -> Facets | None:
        low = _bound(node, kind, "minimum", "minItems", "minLength")
        high = _bound(node, kind, "maximum", "maxItems", "maxLength")
        if kind == "integer":
            low = None if low is None else math.ceil(low)
            high = None if high is None else math.floor(high)
        if low is not None and high is not None and low > high:
            hint = "Make the lower bound the smaller one."
            self._fail(node, "no value lies within these bounds", hint)
            return None
        about, pattern = node.get("description"), node.get("pattern")
        if pattern and (fault := pattern_fault(pattern.text)):
            hint = "Write a regular expression without look-arounds or back-references, in single quotes."
            self._fail(pattern, f"this pattern cannot be used: {fault}", hint)
            return None
        return Facets(
            about.text if about else "", low, high, pattern.text if pattern else ""
        )

    def _enum(self, declared: Node, kind: str, facets: Facets) -> Type:
        node = declared.fields["enum"]
        if node.broken:
            return UNKNOWN
        for word in ("pattern", "minLength", "maxLength"):
            if given := declared.get(word):
                return self._fail(
                    given, f"`{word}` does not apply to an enum", "Remove it."
                )
        values: Any = [i.text if kind == "string" else i.value for i in node.items]
        odd = [item for item in node.items if type(item.value) is not int]
        if kind != "string" and odd:
            message = f"`{odd[0].text}` is not a whole number, as the numbers of an enum must be"
            hint = "Use `type: string`, or `minimum` and `maximum`."
            return self._fail(odd[0], message, hint)
        return Enum(tuple(dict.fromkeys(values)), Facets(facets.description))

    def _one_of(self, node: Node, facets: Facets) -> Type:
        variants: dict[Record, Node] = {}
        for item in node.items:
            found = self._spelt(item.text, item)
            if found is UNKNOWN or (isinstance(found, Record) and found.partial):
                return UNKNOWN
            if not isinstance(found, Record):
                message = f"`{item.text}` is not a named object type"
                hint = "Declare each variant under `types`, with its `properties`."
                return self._fail(item, message, hint)
            variants.setdefault(found, item)
        if node.broken:
            return UNKNOWN
        if len(variants) < 2:
            hint = "Name another, or use this one by itself."
            return self._fail(node, "`oneOf` needs two different types or more", hint)
        for variant, item in variants.items():
            if not set(variant.required) & set(own_fields(variant, variants)):
                message = (
                    f"`{variant.name}` requires no field that the other variants lack"
                )
                hint = "Give it one, with no default and no `?`: that tells the variants apart."
                return self._fail(item, message, hint)
        return Union(tuple(variants), facets)

    def _fail(self, at: Node, message: str, hint: str) -> Type:
        self._problems.error(at.span, "bad-type", message, hint)
        return UNKNOWN


def _bound(node: Node, kind: str, *words: str) -> Any:
    if (given := next(filter(None, map(node.get, words)), None)) is None:
        return None
    exact = read_scalar(given, DECIMAL) if kind == "decimal" else None
    return given.value if exact is None else exact


def _kind(node: Node) -> str | None:
    words = node.fields
    if "type" in words:
        is_union = "oneOf" in words and words["type"].text.lower() == "object"
        return "oneOf" if is_union else words["type"].text
    if "enum" in words:
        numeric = all(type(item.value) in (int, float) for item in words["enum"].items)
        return "number" if numeric else "string"
    kinds = ("array", "object", "oneOf")
    return next((kind for kind in kinds if _WORDS_FOR[kind][0] in words), None)

"""Reads the types declared under `inputs` and `output`."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, assert_never

from flowc.diagnostics import Problems, suggest
from flowc.ir import types
from flowc.ir.scalars import BOOLEAN, SCALARS, STRING, Facets, Scalar
from flowc.ir.types import (
    UNKNOWN,
    AnyJson,
    ByName,
    Enum,
    Field,
    ListOf,
    Nothing,
    Nullable,
    Record,
    Type,
    Union,
    Unknown,
)
from flowc.source import Span
from flowc.syntax import Node

_WORDS_FOR = {
    "array": ("items", "minItems", "maxItems"),
    "object": ("properties",),
    **{name: scalar.kind.keywords for name, scalar in SCALARS.items()},
}


def read_record(
    node: Node | None, name: str, problems: Problems, known: dict[Span, Record]
) -> Record:
    """`known` holds the records read so far, by where they are written. An alias stands
    where its anchor does, so the two are one type."""
    fields = {}
    for key, declared in (node.fields if node else {}).items():
        type_ = _read_type(declared, f"{name} {key}", problems, known)
        given = declared.get("default")
        fields[key] = Field(
            type_, read_value(given, type_, problems) if given else None
        )
    for key in sorted(node.broken - {"?"}) if node else ():
        fields[key] = Field(UNKNOWN)
    return Record(name, fields, partial=bool(node and node.broken))


def _read_type(
    node: Node, name: str, problems: Problems, known: dict[Span, Record]
) -> Type:
    if node.broken:
        return UNKNOWN
    if isinstance(node.value, str):
        return SCALARS[node.value]
    if node.items:
        return ListOf(_read_type(node.items[0], f"{name} item", problems, known))

    def fail(at: Node, message: str, hint: str) -> Type:
        problems.error(at.span, "bad-type", message, hint)
        return UNKNOWN

    words, kind = node.fields, _kind(node)
    if kind is None:
        return fail(
            node,
            "this declares no type",
            "Add `type`, `enum`, `items` or `properties`.",
        )
    for word, given in words.items():
        if word not in ("type", "description", "default", *_WORDS_FOR[kind]):
            return fail(
                given,
                f"`{word}` does not apply to the type `{kind}`",
                "Remove it, or change the type.",
            )
    low, high = _bound(node, "minimum", "minItems"), _bound(node, "maximum", "maxItems")
    if kind == "integer":
        low = None if low is None else math.ceil(low)
        high = None if high is None else math.floor(high)
    if low is not None and high is not None and low > high:
        return fail(
            node,
            "no value lies within these bounds",
            "Make the lower bound the smaller one.",
        )
    facets = Facets(
        words["description"].text if "description" in words else "", low, high
    )
    if "enum" in words:
        return _read_enum(words["enum"], kind, facets, problems)
    if kind in ("array", "object"):
        needed = _WORDS_FOR[kind][0]
        if needed not in words:
            return fail(
                node,
                f"an {kind} needs `{needed}`",
                f"Say what it holds under `{needed}`.",
            )
        if kind == "array":
            return ListOf(
                _read_type(words["items"], f"{name} item", problems, known), facets
            )
        # The same fields under another description are another class.
        span = words["properties"].span if facets == Facets() else node.span
        if span not in known:
            record = read_record(words["properties"], name, problems, known)
            known[span] = replace(record, facets=facets)
        return known[span]
    return replace(SCALARS[kind], facets=facets)


def _bound(node: Node, for_numbers: str, for_lists: str) -> Any:
    given = node.get(for_numbers) or node.get(for_lists)
    return given.value if given else None


def _kind(node: Node) -> str | None:
    words = node.fields
    if "type" in words:
        return words["type"].text
    if "enum" in words:
        numeric = all(type(item.value) in (int, float) for item in words["enum"].items)
        return "number" if numeric else "string"
    return next((k for k in ("array", "object") if _WORDS_FOR[k][0] in words), None)


def _read_enum(node: Node, kind: str, facets: Facets, problems: Problems) -> Type:
    if node.broken:
        return UNKNOWN
    values: Any = [item.text if kind == "string" else item.value for item in node.items]
    if kind != "string" and (
        odd := [i for i in node.items if type(i.value) is not int]
    ):
        message = (
            f"`{odd[0].text}` is not a whole number, as the numbers of an enum must be"
        )
        problems.error(
            odd[0].span,
            "bad-type",
            message,
            "Use `type: string`, or `minimum` and `maximum`.",
        )
        return UNKNOWN
    return Enum(tuple(dict.fromkeys(values)), Facets(facets.description))


def read_value(node: Node, wanted: Type, problems: Problems) -> Any:
    """A value written in the spec, as JSON data of the wanted type."""
    value: Any = node.value
    if types.base(wanted) == STRING and not isinstance(value, list | dict | None):
        value = node.text
    match wanted:
        case Scalar(kind, facets):
            if kind.accepts(value) and _within(value, facets):
                return value
        case Enum(values):
            if isinstance(value, str | int):
                if not wanted.holds(value):
                    message = f"`{node.text}` is not {types.describe(wanted)}"
                    hint = suggest(node.text, map(str, values))
                    problems.error(node.span, "not-in-enum", message, hint)
                return value
        case ListOf(item, facets):
            if isinstance(value, list) and _within(len(value), facets):
                return [read_value(one, item, problems) for one in value]
        case Record(fields=fields):
            required = set(wanted.required)
            if isinstance(value, dict) and required <= value.keys() <= fields.keys():
                return {
                    k: read_value(v, fields[k].type, problems) for k, v in value.items()
                }
        case Nullable(inner):
            return None if value is None else read_value(node, inner, problems)
        case ByName() | Union() | AnyJson() | Nothing() | Unknown():
            pass  # No spec can declare these.
        case _:
            assert_never(wanted)
    if wanted is not UNKNOWN:
        bounds = types.facets_of(wanted)
        within = (
            " within its bounds" if (bounds.low, bounds.high) != (None, None) else ""
        )
        message = f"this value is not {types.describe(wanted)}{within}"
        hint = (
            "Write `true` or `false`."
            if wanted == BOOLEAN
            else "Change the value, or the declared type."
        )
        problems.error(node.span, "type-mismatch", message, hint)
    return node.plain()


def _within(size: Any, facets: Facets) -> bool:
    too_low = facets.low is not None and size < facets.low
    return not too_low and (facets.high is None or size <= facets.high)

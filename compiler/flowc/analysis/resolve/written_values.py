"""Reads a value that is written in a spec, such as a default, as a declared type."""

from __future__ import annotations

from typing import Any, assert_never

from flowc.diagnostics import Problems, suggest
from flowc.ir import types
from flowc.ir.patterns import matches
from flowc.ir.scalar_text import as_text
from flowc.ir.scalars import STRING, Facets, Scalar
from flowc.ir.types import (
    UNKNOWN,
    AnyJson,
    ByName,
    Enum,
    ListOf,
    Nothing,
    Nullable,
    Record,
    Type,
    Union,
    Unknown,
)
from flowc.ir.variants import own_fields, variants_of
from flowc.syntax import Node


def read_value(node: Node, wanted: Type, problems: Problems) -> Any:
    """The value as JSON data of the wanted type."""
    value: Any = node.value
    if types.base(wanted) == STRING and not isinstance(value, list | dict | None):
        value = node.text
    match wanted:
        case Scalar(kind, facets):
            if (found := read_scalar(node, wanted)) is not None:
                size = len(found) if wanted == STRING else found
                if facets.pattern and not matches(facets.pattern, found):
                    message = f"this value does not match `{facets.pattern}`"
                    hint = "Change the value, or the pattern."
                    problems.error(node.span, "type-mismatch", message, hint)
                if _within(size, facets):
                    return as_text(found) if kind.parse else found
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
        case Union():
            if variant := variant_written(node, wanted):
                return read_value(node, variant, problems)
        case ByName() | AnyJson() | Nothing() | Unknown():
            pass  # No spec can declare these.
        case _:
            assert_never(wanted)
    if wanted is not UNKNOWN:
        bounds = types.facets_of(wanted)
        within = (
            " within its bounds" if (bounds.low, bounds.high) != (None, None) else ""
        )
        message = f"this value is not {types.describe(wanted)}{within}"
        hint = wanted.kind.hint if isinstance(wanted, Scalar) and not within else ""
        hint = hint or "Change the value, or the declared type."
        problems.error(node.span, "type-mismatch", message, hint)
    return node.plain()


def read_scalar(node: Node, wanted: Scalar) -> Any:
    """None if it is no such value. Text and decimals come from the very digits written."""
    if isinstance(node.value, list | dict | None):
        return None
    if wanted == STRING:
        return node.text
    if wanted.kind.parse is None:
        return node.value if wanted.kind.accepts(node.value) else None
    try:
        return wanted.kind.parse(node.text)
    except ValueError:
        return None


def variant_written(node: Node, union: Union) -> Record | None:
    """The one variant that has a field of its own in the mapping."""
    options = variants_of(union)
    found = [one for one in options if node.fields.keys() & own_fields(one, options)]
    return found[0] if len(found) == 1 else None


def _within(size: Any, facets: Facets) -> bool:
    too_low = facets.low is not None and size < facets.low
    return not too_low and (facets.high is None or size <= facets.high)

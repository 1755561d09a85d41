"""Reads the values in a test file as the types that the spec gives them."""

from __future__ import annotations

from typing import Any, assert_never

from flowc.analysis.resolve.written_values import read_scalar, variant_written
from flowc.diagnostics import Problems, listed, suggest
from flowc.ir import types
from flowc.ir.patterns import matches
from flowc.ir.scalar_text import as_text
from flowc.ir.scalars import FILE, STRING, Facets, Scalar
from flowc.ir.types import (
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
from flowc.syntax import Node
from flowc.testing.file_values import file_value


def typed_value(node: Node, type_: Type, problems: Problems) -> Any:
    """The value as JSON data. A number where text is wanted keeps its spelling."""
    value = node.value
    is_scalar = not isinstance(value, dict | list | None)
    match type_:
        case Nullable(inner):
            return None if value is None else typed_value(node, inner, problems)
        case Scalar() if type_ == FILE and isinstance(value, str):
            return file_value(node, problems)
        case Union(options):
            if variant := variant_written(node, type_):
                return _fields(node, variant, problems)
            return _best_fit(node, options, problems)
        case Scalar(_, facets) if type_ == STRING and is_scalar:
            _check_bounds(node, len(node.text), facets, " characters", problems)
            if facets.pattern and not matches(facets.pattern, node.text):
                message = f"this does not match `{facets.pattern}`"
                problems.error(node.span, "bad-value", message, "Keep to its pattern.")
            return node.text
        case Scalar(kind) if (found := read_scalar(node, type_)) is not None:
            _check_bounds(node, found, type_.facets, "", problems)
            return as_text(found) if kind.parse else found
        case Enum(values) if is_scalar:
            options_ = {str(option): option for option in values}
            if node.text not in options_:
                message = f"`{node.text}` is not {types.describe(type_)}"
                hint = suggest(node.text, options_)
                problems.error(node.span, "bad-value", message, hint)
            return options_.get(node.text, value)
        case ListOf(item) if isinstance(value, list):
            _check_bounds(node, len(value), type_.facets, " items", problems)
            return [typed_value(each, item, problems) for each in value]
        case Record() | ByName() if isinstance(value, dict):
            return _fields(node, type_, problems)
        case AnyJson() | Nothing() | Unknown():
            return node.plain()
        case Scalar() | Enum() | ListOf() | Record() | ByName():
            pass
        case _:
            assert_never(type_)
    hint = "Write a value of that type."
    if isinstance(type_, Scalar) and type_.kind.parse:
        hint = type_.kind.hint
    elif type_ == FILE:
        hint = "Write its path, from the folder of this test file."
    elif type_ == STRING:
        hint = (
            "Put text in quotes if it is empty, or holds `: ` or starts with a bracket."
        )
    message = f"this must be {types.describe(type_)}"
    problems.error(node.span, "wrong-type", message, hint)
    return node.plain()


def _best_fit(node: Node, options: tuple[Type, ...], problems: Problems) -> Any:
    faults = [Problems() for _ in options]
    tries = [(typed_value(node, one, own), own) for one, own in zip(options, faults)]
    data, found = min(tries, key=lambda one: (len(one[1]), one[0] != node.plain()))
    problems += found
    return data


def _fields(node: Node, type_: Record | ByName, problems: Problems) -> dict[str, Any]:
    known = types.fields_of(type_)
    data = {}
    if isinstance(type_, Record):
        optional = known.keys() - type_.required
    else:
        optional = set(type_.optional)
    for name, child in node.fields.items():
        if name not in known:
            hint = suggest(name, known, "The spec declares none here; remove it.")
            span = child.head
            problems.error(span, "unknown-field", f"there is no field `{name}`", hint)
            data[name] = child.plain()
        elif (
            child.value is not None
            or name not in optional
            or isinstance(known[name], Nullable)
        ):
            data[name] = typed_value(child, known[name], problems)
    missing = [name for name in known if name not in data and name not in optional]
    if missing and data.keys() <= known.keys():
        hint = f"Add `{missing[0]}`, which is {types.describe(known[missing[0]])}."
        problems.error(node.span, "missing-key", f"this lacks {listed(missing)}", hint)
    return data


def _check_bounds(
    node: Node, size: Any, facets: Facets, unit: str, problems: Problems
) -> None:
    if facets.low is not None and size < facets.low:
        wanted = f"at least {facets.low}{unit}"
    elif facets.high is not None and size > facets.high:
        wanted = f"at most {facets.high}{unit}"
    else:
        return
    message = f"the spec allows {wanted} here, not {size}"
    problems.error(node.span, "bad-value", message, "Keep within its bounds.")

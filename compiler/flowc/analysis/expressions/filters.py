"""Applies the filters of `ir/filters.py` to typed values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, assert_never

from flowc.analysis.expressions import list_filters
from flowc.analysis.expressions.list_filters import without_nulls
from flowc.analysis.expressions.operators import (
    Mismatch,
    either,
    leniently_alike,
    logical,
)
from flowc.diagnostics import listed
from flowc.ir import types
from flowc.ir.expressions import (
    Const,
    Default,
    EndItem,
    Expr,
    Filtered,
    Join,
    ListLiteral,
)
from flowc.ir.filters import (
    CHARACTERS,
    DECIMAL_ROUNDINGS,
    FILTERS,
    ROUNDINGS,
    Filter,
    SpecialFilter,
)
from flowc.ir.operations import const, text
from flowc.ir.scalars import DECIMAL, INTEGER, NUMBER, STRING, Scalar
from flowc.ir.types import describe


def named(
    filter_: Filter | SpecialFilter,
    args: Sequence[Expr],
    kwargs: Sequence[tuple[str, Expr]],
) -> dict[str, Expr] | None:
    """The arguments by their names, in the filter's order. None if they do not fit."""
    names = filter_.names
    given = dict([*zip(names, args), *kwargs])
    if len(given) < len(args) + len(kwargs) or not given.keys() <= set(names):
        return None
    if isinstance(filter_, Filter):
        needed = max(len(names) - filter_.optional, len(given))
        if given.keys() != set(names[:needed]):
            return None
    if filter_.name == "map" and args:  # Jinja takes that for another filter's name.
        return None
    return {name: given[name] for name in names if name in given}


def usage(filter_: Filter | SpecialFilter) -> str:
    if filter_.name == "map":
        return 'Write `map(attribute="name")`.'
    return f"It takes {listed(filter_.names) or 'none'}."


def length_of(value: Expr) -> Expr:
    length = FILTERS["length"]
    assert isinstance(length, Filter)
    return Filtered(length, value, (), INTEGER)


def apply_filter(
    filter_: Filter | SpecialFilter, value: Expr, /, **given: Expr
) -> Expr:
    if isinstance(filter_, Filter):
        return _call(filter_, value, tuple(given.values()))
    match filter_.name:
        case "default":
            fallback = given.get("default_value", const(""))
            return _default(value, fallback, given.get("boolean"))
        case "join":
            if "attribute" in given:
                value = list_filters.mapped(value, given)
            return _join(value, given.get("d", const("")))
        case "first" | "last":
            return _end_item(value, filter_.name)
        case "round":
            return _round(value, given)
        case "list":
            return _list(value)
        case "sum":
            return list_filters.summed(value, given)
        case "min" | "max":
            return list_filters.extreme(filter_.name, value, given)
        case "sort" | "unique":
            return list_filters.arranged(filter_.name, value, given)
        case "map":
            return list_filters.mapped(value, given)
        case "selectattr" | "rejectattr":
            return list_filters.selected(filter_.name, value, given)
        case _:
            assert_never(filter_.name)


def _call(filter_: Filter, value: Expr, args: tuple[Expr, ...]) -> Expr:
    written = value
    value = value if filter_.sees_nulls else without_nulls(value)
    if (result := filter_.result(value.type)) is None:
        raise _does_not_take(filter_.name, filter_.takes, written)
    for arg, wanted in zip(args, filter_.parameters):
        if not types.fits(arg.type, wanted):
            message = f"`{filter_.name}` needs {describe(wanted)} as its argument, not {describe(arg.type)}"
            raise Mismatch(message, "Pass a value of that type.")
    return Filtered(filter_, value, args, result)


def _default(value: Expr, fallback: Expr, if_false: Expr | None = None) -> Expr:
    value, fallback = leniently_alike(value, fallback)
    chosen = Default(value, fallback, either(value, fallback))
    if if_false is None:
        return chosen
    if not isinstance(if_false, Const):
        message = "the second argument of `default` is `true` or `false`"
        raise Mismatch(message, "Write one of the two.")
    return logical("or", chosen, fallback) if if_false.value else chosen


def _join(value: Expr, separator: Expr) -> Expr:
    if not types.item_type(value.type):
        raise _does_not_take("join", "a list", value)
    if isinstance(value, ListLiteral):
        return text([part for one in value.items for part in (separator, one)][1:])
    return Join(without_nulls(value), separator)


def _end_item(value: Expr, end: Literal["first", "last"]) -> Expr:
    if types.base(value.type) != STRING and not types.is_list(value.type):
        raise _does_not_take(end, "text or a list", value)
    if (item := types.item_type(value.type)) is types.NOTHING:
        raise Mismatch("this list is empty", "Give it an item.")
    return EndItem(value, end, item or STRING)


def _round(value: Expr, given: Mapping[str, Expr]) -> Expr:
    places = given.get("precision", const(0))
    method = given.get("method", const("common"))
    kind = types.base(value.type)
    if kind not in (INTEGER, NUMBER, DECIMAL):
        raise _does_not_take("round", "a number", value)
    if types.base(places.type) != INTEGER:
        raise Mismatch("the places to round to must be an integer", "Write `round(2)`.")
    if not isinstance(method, Const) or method.value not in ROUNDINGS:
        hint = f"Write {listed(ROUNDINGS, 'or')}, in quotes."
        raise Mismatch("there is no such method of rounding", hint)
    is_whole = kind == INTEGER and isinstance(places, Const) and places.value >= 0
    if is_whole and method.value == "common":
        return value
    assert isinstance(kind, Scalar)
    is_float = kind == INTEGER and method.value != "common"
    result = NUMBER if is_float else Scalar(kind.kind)
    roundings = DECIMAL_ROUNDINGS if kind == DECIMAL else ROUNDINGS
    return Filtered(roundings[method.value], value, (places,), result)


def _list(value: Expr) -> Expr:
    if types.base(value.type) == STRING:
        return Filtered(CHARACTERS, value, (), types.ListOf(STRING))
    if not types.is_list(value.type):
        raise _does_not_take("list", "text or a list", value)
    return without_nulls(value)


def _does_not_take(name: str, takes: str, value: Expr) -> Mismatch:
    message = f"`{name}` takes {takes}, not {describe(value.type)}"
    return Mismatch(message, "Apply it to a field of that type.")

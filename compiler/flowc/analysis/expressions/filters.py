"""Applies the filters of `ir/filters.py` to typed values."""

from __future__ import annotations

from typing import Literal, assert_never

from flowc.analysis.expressions.operators import (
    Mismatch,
    either,
    leniently_alike,
    logical,
)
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
from flowc.ir.filters import FILTERS, WITHOUT_NULLS, Filter, SpecialFilter
from flowc.ir.operations import const, text
from flowc.ir.scalars import INTEGER, STRING
from flowc.ir.types import describe


def arity(filter_: Filter | SpecialFilter) -> tuple[int, int]:
    """The fewest and the most arguments that it takes."""
    if isinstance(filter_, Filter):
        return len(filter_.parameters), len(filter_.parameters)
    return 0, filter_.most_arguments


def length_of(value: Expr) -> Expr:
    length = FILTERS["length"]
    assert isinstance(length, Filter)
    return Filtered(length, value, (), INTEGER)


def without_nulls(value: Expr) -> Expr:
    return apply_filter(WITHOUT_NULLS, value) if types.has_nulls(value.type) else value


def apply_filter(filter_: Filter | SpecialFilter, value: Expr, *args: Expr) -> Expr:
    if isinstance(filter_, Filter):
        return _call(filter_, value, args)
    match filter_.name:
        case "default":
            return _default(value, *args)
        case "join":
            return _join(value, args[0] if args else const(""))
        case "first" | "last":
            return _end_item(value, filter_.name)
        case _:
            assert_never(filter_.name)


def _call(filter_: Filter, value: Expr, args: tuple[Expr, ...]) -> Expr:
    written, value = value, value if filter_.sees_nulls else without_nulls(value)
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


def _does_not_take(name: str, takes: str, value: Expr) -> Mismatch:
    message = f"`{name}` takes {takes}, not {describe(value.type)}"
    return Mismatch(message, "Apply it to a field of that type.")

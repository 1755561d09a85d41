"""The typing rules of operators."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from flowc.analysis.expressions.constants import BadConstant, read_as
from flowc.diagnostics import clipped, listed, suggest
from flowc.ir import types
from flowc.ir.expressions import (
    Access,
    Arithmetic,
    Compare,
    Comparison,
    Conditional,
    Const,
    Expr,
    Fallible,
    In,
    Index,
    IsDefined,
    ListConcat,
    ListLiteral,
    Logical,
    Minus,
    Narrowed,
    ObjectLiteral,
    Operator,
    StepError,
    Text,
)
from flowc.ir.operations import const, list_literal, negation, text
from flowc.ir.scalars import BOOLEAN, DECIMAL, INTEGER, NUMBER, STRING, Scalar
from flowc.ir.types import ByName, Enum, ListOf, Type, describe, is_list, item_type

COMPARE: dict[Comparison, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED: dict[Comparison, Comparison] = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Mismatch(Exception):
    def __init__(
        self,
        message: str,
        hint: str,
        code: str = "type-mismatch",
        operand: int | None = None,
    ) -> None:
        self.message = message
        self.hint = hint
        self.code = code
        self.operand = operand


def check_member(value: Expr, type_: Type, operand: int) -> None:
    """A constant that is set against an enum must be one of its values."""
    if (
        isinstance(value, Const)
        and isinstance(type_, Enum)
        and not type_.holds(value.value)
    ):
        hint = suggest(str(value.value), map(str, type_.values))
        raise Mismatch(
            f"`{value.value}` is not {describe(type_)}", hint, "not-in-enum", operand
        )


def constant_as(value: Expr, wanted: Type, operand: int | None = None) -> Expr:
    """A constant that is set against a date, time or decimal is read as one."""
    try:
        return read_as(value, wanted)
    except BadConstant as bad:
        message = f"`{clipped(bad.text, 60)}` is not {describe(bad.wanted)}"
        raise Mismatch(message, bad.wanted.kind.hint, operand=operand) from None


def alike(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    return constant_as(left, right.type, 0), constant_as(right, left.type, 1)


def _hint_for(left: Expr, right: Expr, otherwise: str) -> str:
    for one, other in ((left.type, right.type), (right.type, left.type)):
        if one == DECIMAL and types.is_numeric(other):
            return "A `number` is not exact, so it does not mix with a `decimal`. Declare both as `decimal`."
        if isinstance(one, Scalar) and one.kind.parse:
            return f"The other side must be {describe(one)} too. {one.kind.hint}"
    return otherwise


def compare(op: Comparison, left: Expr, right: Expr) -> Expr:
    left, right = alike(left, right)
    if op in ("==", "!="):
        if not types.comparable(left.type, right.type):
            hint = "Compare values of one type. Text is quoted; numbers, `true` and `false` are not."
            raise Mismatch(
                f"{describe(left.type)} can never equal {describe(right.type)}",
                _hint_for(left, right, hint),
            )
        check_member(left, right.type, 0)
        check_member(right, left.type, 1)
    elif not types.ordered(left.type, right.type):
        hint = "Both sides must be numbers, or both text. Use `| length` for a size."
        raise Mismatch(
            f"`{op}` cannot compare {describe(left.type)} with {describe(right.type)}",
            _hint_for(left, right, hint),
        )
    if left == right:
        return const(op in ("==", "<=", ">="))
    if isinstance(left, Const):
        if isinstance(right, Const):
            return const(COMPARE[op](left.value, right.value))
        op, left, right = MIRRORED.get(op, op), right, left
    if isinstance(right, Const) and left.type == BOOLEAN:
        return left if right.value == (op == "==") else negation(left)
    return Compare(op, left, right)


def contains(needle: Expr, haystack: Expr) -> Expr:
    if is_list(haystack.type):
        needle = constant_as(needle, item_type(haystack.type) or STRING, 0)
        haystack = constant_as(haystack, ListOf(needle.type), 1)
    wanted = STRING if types.base(haystack.type) == STRING else item_type(haystack.type)
    if wanted is None:
        hint = "Look in text or a list, such as one of its fields."
        raise Mismatch(
            f"`in` cannot look inside {describe(haystack.type)}", hint, operand=1
        )
    exact = is_list(haystack.type) or types.base(needle.type) == STRING
    if not exact or not types.comparable(needle.type, wanted):
        raise Mismatch(
            f"{describe(needle.type)} can never be in {describe(haystack.type)}",
            "Look for a value of the same type.",
        )
    check_member(needle, wanted, 0)
    for option in haystack.items if isinstance(haystack, ListLiteral) else ():
        check_member(option, needle.type, 1)
    if isinstance(joined := haystack.type, ByName) and isinstance(needle, Const):
        check_member(needle, Enum(tuple(joined.entries)), 0)
    if isinstance(needle, Const) and isinstance(haystack, Const):
        return const(needle.value in haystack.value)
    return In(needle, haystack)


def arithmetic(op: Operator, left: Expr, right: Expr) -> Expr:
    if op == "+" and types.base(left.type) == types.base(right.type) == STRING:
        return text([left, right])
    if op == "+" and is_list(left.type) and is_list(right.type):
        left, right = leniently_alike(left, right)
        items = (types.held_type(e.type) or types.UNKNOWN for e in (left, right))
        if isinstance(left, ListLiteral) and isinstance(right, ListLiteral):
            return ListLiteral(left.items + right.items, ListOf(types.union(items)))
        return ListConcat(left, right, ListOf(types.union(items)))
    if DECIMAL in (*types.members(left.type), *types.members(right.type)):
        return _decimal_arithmetic(op, *alike(left, right))
    if not types.is_numeric(left.type) or not types.is_numeric(right.type):
        hint = "Arithmetic takes numbers. To join text, use `~`."
        raise Mismatch(
            f"`{op}` cannot take {describe(left.type)} and {describe(right.type)}", hint
        )
    if op in ("/", "//", "%") and isinstance(right, Const) and right.value == 0:
        raise Mismatch("this divides by zero", "Divide by another number.", operand=1)
    if op == "**" and not (
        isinstance(right, Const) and type(right.value) is int and 0 < right.value < 100
    ):
        raise Mismatch(
            "a power must be a whole number from 1 to 99",
            "Use a function step for other powers.",
            operand=1,
        )
    whole = op != "/" and types.base(left.type) == types.base(right.type) == INTEGER
    return Arithmetic(op, left, right, INTEGER if whole else NUMBER)


def _decimal_arithmetic(op: Operator, left: Expr, right: Expr) -> Expr:
    if not (types.is_exact(left.type) and types.is_exact(right.type)):
        message = f"`{op}` cannot take {describe(left.type)} and {describe(right.type)}"
        raise Mismatch(message, _hint_for(left, right, "Use decimals and integers."))
    if op not in ("+", "-", "*"):
        hint = "Multiply instead, as in `* 0.25`, or use a function step that says how to round."
        raise Mismatch(
            f"decimals take `+`, `-` and `*`, which are exact, and not `{op}`", hint
        )
    is_sure = DECIMAL in (left.type, right.type)
    return Arithmetic(
        op, left, right, DECIMAL if is_sure else types.union([DECIMAL, INTEGER])
    )


def signed(negative: bool, value: Expr) -> Expr:
    if not (types.is_numeric(value.type) or types.is_exact(value.type)):
        raise Mismatch(
            f"a sign cannot stand before {describe(value.type)}", "Use it on a number."
        )
    if not negative:
        return value
    if isinstance(value, Const):
        digits = value.written and f"-{value.written}".removeprefix("--")
        return Const(-value.value, value.type, digits)
    if isinstance(value, Minus):
        return value.operand
    return Minus(value, _unbounded(value.type))


def _unbounded(number: Type) -> Type:
    options = types.members(types.base(number))
    return types.union(Scalar(one.kind) for one in options if isinstance(one, Scalar))


def leniently_alike(one: Expr, other: Expr) -> tuple[Expr, Expr]:
    """For a choice between two values, where a constant may also be just text."""
    if STRING in (one.type, other.type) and DECIMAL in (one.type, other.type):
        return one, other
    with suppress(Mismatch):
        return alike(one, other)
    return one, other


def list_of(items: tuple[Expr, ...]) -> Expr:
    """A constant beside a decimal, a date or a time is one too."""
    for item in items:
        if isinstance(item.type, Scalar) and item.type.kind.parse:
            return list_literal(tuple(leniently_alike(one, item)[0] for one in items))
    return list_literal(items)


def either(*options: Expr) -> Type:
    """The type of a value that is one of these. A constant may stay within an enum."""
    enums = [o.type for o in options if isinstance(o.type, Enum)]

    def narrow(option: Expr) -> Type:
        if enums and isinstance(option, Const) and option.type == types.base(enums[0]):
            return Enum((option.value,))
        return option.type

    return types.union(map(narrow, options))


def _truth(expr: Expr) -> bool | None:
    """Whether it counts as true, if that is the same in every run."""
    match expr:
        case Text(parts) if any(isinstance(p, Const) and p.value for p in parts):
            return True
        case ListLiteral(items):
            return bool(items)
        case Const(value):
            return bool(value)
    return None


def logical(op: Literal["and", "or"], left: Expr, right: Expr) -> Expr:
    decides = op == "or"
    if (truth := _truth(left)) is not None:
        return left if truth == decides else right
    if left.type == right.type == BOOLEAN:
        if isinstance(right, Const):
            return right if right.value == decides else left
        if right == negation(left):
            return const(decides)
    left, right = leniently_alike(left, right)
    terms: list[Expr] = []
    for side in (left, right):
        terms += side.terms if isinstance(side, Logical) and side.op == op else [side]
    return Logical(op, tuple(terms), either(left, right))


def conditional(then: Expr, condition: Expr, otherwise: Expr) -> Expr:
    if (truth := _truth(condition)) is not None:
        return then if truth else otherwise
    if then == otherwise and then.type == otherwise.type:
        return then
    if (
        isinstance(then, Narrowed)
        and isinstance(otherwise, Narrowed)
        and then.value == otherwise.value
    ):
        return then.value
    if {then, otherwise} == {const(True), const(False)}:
        opposite = negation(condition)
        return negation(opposite) if then == const(True) else opposite
    then, otherwise = leniently_alike(then, otherwise)
    return Conditional(then, condition, otherwise, either(then, otherwise))


def _looked_up(table: ObjectLiteral, key: Expr) -> Expr:
    """`{"low": 1, "high": 5}[level]`"""
    entries = dict(zip(table.keys, table.values))
    if not isinstance(key.type, Enum):
        message = f"an object can be indexed by an enum, not by {describe(key.type)}"
        raise Mismatch(message, "Declare the key as an `enum`.", operand=1)
    if missing := [str(one) for one in key.type.values if one not in entries]:
        message = f"this object has no entry for {listed(missing)}"
        raise Mismatch(message, "Give it one for each value.", operand=0)
    *others, last = map(str, key.type.values)
    found = entries[last]
    for one in reversed(others):
        found = conditional(entries[one], compare("==", key, const(one)), found)
    return found


def index(value: Expr, position: Expr) -> Expr:
    if isinstance(value, ObjectLiteral):
        return _looked_up(value, position)
    if isinstance(value.type, ByName) and types.base(position.type) == STRING:
        return Index(value, position, types.union(value.type.entries.values()))
    if not is_list(value.type) and types.base(value.type) != STRING:
        raise Mismatch(
            f"{describe(value.type)} has no items to index",
            "Index a list, or name a field.",
        )
    if types.base(position.type) != INTEGER:
        raise Mismatch(
            f"an index must be an integer, not {describe(position.type)}",
            "Count from 0.",
            operand=1,
        )
    if isinstance(value, ListLiteral | Const) and isinstance(position, Const):
        options = (
            value.items
            if isinstance(value, ListLiteral)
            else tuple(map(const, value.value))
        )
        if not -len(options) <= position.value < len(options):
            raise Mismatch("there is no such item", "Count from 0.", operand=1)
        return options[int(position.value)]
    return Index(value, position, item_type(value.type) or STRING)


def is_defined(value: Expr) -> Expr:
    return (
        IsDefined(value)
        if isinstance(value, Fallible | StepError | Access)
        else const(True)
    )

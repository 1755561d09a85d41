"""The typing rules of operators and filters."""

from __future__ import annotations

import operator
from typing import Any

from flowc.diagnostics import suggest
from flowc.ir import types
from flowc.ir.expressions import PATHS, READS, Expr, const, negation, text
from flowc.ir.scalars import BOOLEAN, INTEGER, NUMBER, STRING
from flowc.ir.types import ByName, Enum, ListOf, Type, is_list, item_type
from flowc.ir.types import describe as say

FILTERS = {
    "default": 2,
    "join": 1,
    "length": 0,
    "lower": 0,
    "upper": 0,
    "trim": 0,
    "first": 0,
    "last": 0,
    "tojson": 0,
}
"""How many arguments each takes at most."""
COMPARE: dict[str, Any] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Mismatch(Exception):
    def __init__(
        self,
        message: str,
        hint: str,
        code: str = "type-mismatch",
        operand: int | None = None,
    ) -> None:
        self.message, self.hint, self.code, self.operand = message, hint, code, operand


def check_member(value: Expr, type_: Type, operand: int) -> None:
    """A constant that is set against an enum must be one of its values."""
    if (
        value.op == "const"
        and isinstance(type_, Enum)
        and value.value not in type_.values
    ):
        hint = suggest(str(value.value), map(str, type_.values))
        raise Mismatch(
            f"`{value.value}` is not {say(type_)}", hint, "not-in-enum", operand
        )


def compare(op: str, left: Expr, right: Expr) -> Expr:
    if op in ("==", "!="):
        if not types.comparable(left.type, right.type):
            hint = "Compare values of one type. Text is quoted; numbers, `true` and `false` are not."
            raise Mismatch(f"{say(left.type)} can never equal {say(right.type)}", hint)
        check_member(left, right.type, 0)
        check_member(right, left.type, 1)
    elif not types.ordered(left.type, right.type):
        hint = "Both sides must be numbers, or both text. Use `| length` for a size."
        raise Mismatch(
            f"`{op}` cannot compare {say(left.type)} with {say(right.type)}", hint
        )
    if left == right:
        return const(op in ("==", "<=", ">="))
    if left.op == "const":
        if right.op == "const":
            return const(COMPARE[op](left.value, right.value))
        op, left, right = MIRRORED.get(op, op), right, left
    if right.op == "const" and left.type == BOOLEAN:
        return left if right.value == (op == "==") else negation(left)
    return Expr(op, BOOLEAN, (left, right))


def contains(needle: Expr, haystack: Expr) -> Expr:
    wanted = STRING if types.base(haystack.type) == STRING else item_type(haystack.type)
    if wanted is None:
        hint = "Look in text or a list, such as one of its fields."
        raise Mismatch(f"`in` cannot look inside {say(haystack.type)}", hint, operand=1)
    exact = is_list(haystack.type) or types.base(needle.type) == STRING
    if not exact or not types.comparable(needle.type, wanted):
        raise Mismatch(
            f"{say(needle.type)} can never be in {say(haystack.type)}",
            "Look for a value of the same type.",
        )
    check_member(needle, wanted, 0)
    for option in haystack.args if haystack.op == "list" else ():
        check_member(option, needle.type, 1)
    if isinstance(joined := haystack.type, ByName) and needle.op == "const":
        check_member(needle, Enum(tuple(joined.entries)), 0)
    if needle.op == haystack.op == "const":
        return const(needle.value in haystack.value)
    return Expr("in", BOOLEAN, (needle, haystack))


def arithmetic(op: str, left: Expr, right: Expr) -> Expr:
    if op == "+" and types.base(left.type) == types.base(right.type) == STRING:
        return text([left, right])
    if op == "+" and is_list(left.type) and is_list(right.type):
        items = (item_type(e.type) or types.UNKNOWN for e in (left, right))
        if left.op == right.op == "list":
            return Expr("list", ListOf(types.union(items)), left.args + right.args)
        return Expr(op, ListOf(types.union(items)), (left, right))
    if not types.is_numeric(left.type) or not types.is_numeric(right.type):
        hint = "Arithmetic takes numbers. To join text, use `~`."
        raise Mismatch(
            f"`{op}` cannot take {say(left.type)} and {say(right.type)}", hint
        )
    if op in ("/", "//", "%") and right == const(0):
        raise Mismatch("this divides by zero", "Divide by another number.", operand=1)
    if op == "**" and not (
        right.op == "const" and type(right.value) is int and 0 < right.value < 100
    ):
        raise Mismatch(
            "a power must be a whole number from 1 to 99",
            "Use a function step for other powers.",
            operand=1,
        )
    whole = op != "/" and types.base(left.type) == types.base(right.type) == INTEGER
    return Expr(op, INTEGER if whole else NUMBER, (left, right))


def signed(negative: bool, value: Expr) -> Expr:
    if not types.is_numeric(value.type):
        raise Mismatch(
            f"a sign cannot stand before {say(value.type)}", "Use it on a number."
        )
    if not negative:
        return value
    if value.op == "const":
        return const(-value.value)
    whole = types.base(value.type) == INTEGER
    return (
        value.args[0]
        if value.op == "neg"
        else Expr("neg", INTEGER if whole else NUMBER, (value,))
    )


def either(*options: Expr) -> Type:
    """The type of a value that is one of these. A constant may stay within an enum."""
    enums = [o.type for o in options if isinstance(o.type, Enum)]

    def narrow(option: Expr) -> Type:
        if enums and option.op == "const" and option.type == types.base(enums[0]):
            return Enum((option.value,))
        return option.type

    return types.union(map(narrow, options))


def _truth(expr: Expr) -> bool | None:
    """Whether it counts as true, if that is the same in every run."""
    if expr.op == "text" and any(
        part.op == "const" and part.value for part in expr.args
    ):
        return True
    if expr.op == "list":
        return bool(expr.args)
    return bool(expr.value) if expr.op == "const" else None


def logical(op: str, left: Expr, right: Expr) -> Expr:
    decides = op == "or"
    if (truth := _truth(left)) is not None:
        return left if truth == decides else right
    if left.type == right.type == BOOLEAN:
        if right.op == "const":
            return right if right.value == decides else left
        if right == negation(left):
            return const(decides)
    operands = tuple(
        a for side in (left, right) for a in (side.args if side.op == op else (side,))
    )
    return Expr(op, either(left, right), operands)


def conditional(then: Expr, condition: Expr, otherwise: Expr) -> Expr:
    if (truth := _truth(condition)) is not None:
        return then if truth else otherwise
    if then == otherwise and then.type == otherwise.type:
        return then
    if all(e.op == "const" and e.type == BOOLEAN for e in (then, otherwise)):
        opposite = negation(condition)
        return negation(opposite) if then.value else opposite
    return Expr("if", either(then, otherwise), (then, condition, otherwise))


def apply_filter(name: str, value: Expr, *args: Expr) -> Expr:
    is_text, item = types.base(value.type) == STRING, item_type(value.type)
    match name:
        case "default":
            chosen = Expr(name, either(value, args[0]), (value, args[0]))
            if args[1:] and args[1].op != "const":
                raise Mismatch(
                    "the second argument of `default` is `true` or `false`",
                    "Write one of the two.",
                )
            return (
                logical("or", chosen, args[0]) if args[1:] and args[1].value else chosen
            )
        case "tojson":
            return Expr(name, STRING, (value,))
        case "lower" | "upper" | "trim" if is_text:
            return Expr(name, STRING, (value,))
        case "length" if all(
            types.base(m) == STRING or item_type(m) for m in types.members(value.type)
        ):
            return Expr(name, INTEGER, (value,))
        case "join" if item:
            between = args[0] if args else const("")
            if value.op == "list":
                return text([part for one in value.args for part in (between, one)][1:])
            return Expr(name, STRING, (value, between))
        case "first" | "last" if is_text or is_list(value.type):
            if item is types.NOTHING:
                raise Mismatch("this list is empty", "Give it an item.")
            return Expr(name, item or STRING, (value,))
    takes = {"join": "a list"}.get(
        name, "text" if name in ("lower", "upper", "trim") else "text or a list"
    )
    raise Mismatch(
        f"`{name}` takes {takes}, not {say(value.type)}",
        "Apply it to a field of that type.",
    )


def index(value: Expr, position: Expr) -> Expr:
    if isinstance(value.type, ByName) and types.base(position.type) == STRING:
        return Expr(
            "index", types.union(value.type.entries.values()), (value, position)
        )
    if not is_list(value.type) and types.base(value.type) != STRING:
        raise Mismatch(
            f"{say(value.type)} has no items to index", "Index a list, or name a field."
        )
    if types.base(position.type) != INTEGER:
        raise Mismatch(
            f"an index must be an integer, not {say(position.type)}",
            "Count from 0.",
            operand=1,
        )
    if value.op in ("list", "const") and position.op == "const":
        options = value.args if value.op == "list" else tuple(map(const, value.value))
        if not -len(options) <= position.value < len(options):
            raise Mismatch("there is no such item", "Count from 0.", operand=1)
        return options[int(position.value)]
    return Expr("index", item_type(value.type) or STRING, (value, position))


def is_defined(value: Expr) -> Expr:
    return (
        Expr("defined", BOOLEAN, (value,))
        if value.op in (*READS, *PATHS)
        else const(True)
    )

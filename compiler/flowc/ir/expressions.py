"""A typed expression. Two that mean the same are equal, wherever they stand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flowc.ir import types
from flowc.ir.scalars import BOOLEAN, INTEGER, NUMBER, STRING
from flowc.ir.types import Type

PATHS = ("field", "index", "first", "last")
"""Operations that reach into `args[0]`, and pass on its being undefined."""
PARTIAL = ("index", "first", "last", "/", "//", "%")
"""Operations that fail on some values of the right type."""
READS = ("step", "previous")
OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


@dataclass(frozen=True, slots=True)
class Expr:
    op: str
    """One of:

    leaves     const, task, inputs, item, result (of a team or an aggregation),
               local and position (value: the loop), unknown,
               step, previous and visits (value: the step)
    paths      field (value: name), index, first, last
    operators  ==, !=, <, <=, >, >=, in, +, -, *, /, //, %, **, neg, and, or, not,
               if (then, condition, otherwise), defined
    filters    default, join, length, lower, upper, trim, tojson
    builders   text (the parts), for (list, body; value: the local), list, object
    """
    type: Type = field(compare=False)
    args: tuple[Expr, ...] = ()
    value: Any = None
    size: int = field(init=False, compare=False, repr=False)
    """About how many operations its code has. Under a guard, an index is written thrice."""

    def __post_init__(self) -> None:
        copies = 3 if self.op == "index" else 1
        size = (
            1
            + sum(arg.size for arg in self.args[:1])
            + copies * sum(arg.size for arg in self.args[1:])
        )
        object.__setattr__(self, "size", size)

    def walk(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def prefixes(self) -> Iterator[Expr]:
        """`a.b.c`, `a.b` and `a`."""
        yield self
        if self.op in PATHS:
            yield from self.args[0].prefixes()


UNKNOWN = Expr("unknown", types.UNKNOWN)


def const(value: str | float) -> Expr:
    kinds = {str: STRING, bool: BOOLEAN, int: INTEGER}
    return Expr("const", kinds.get(type(value), NUMBER), value=value)


def negation(expr: Expr) -> Expr:
    if expr.op == "not" and expr.args[0].type == BOOLEAN:
        return expr.args[0]
    if expr.op == "const":
        return const(not expr.value)
    if expr.op in OPPOSITE:
        return Expr(OPPOSITE[expr.op], BOOLEAN, expr.args)
    return Expr("not", BOOLEAN, (expr,))


def any_of(conditions: list[Expr]) -> Expr:
    if len(conditions) == 1:
        return conditions[0]
    return Expr("or", BOOLEAN, tuple(conditions))


def proved(condition: Expr, holds: bool) -> frozenset[Expr]:
    """What is surely defined once the condition is known to hold, or not to."""
    match condition.op:
        case "defined" if holds:
            return frozenset(condition.args[0].prefixes())
        case "not":
            return proved(condition.args[0], not holds)
        case "and" | "or":
            each = [proved(arg, holds) for arg in condition.args]
            if holds == (condition.op == "and"):
                return frozenset().union(*each)
            return each[0].intersection(*each)
    return frozenset()


def text(parts: list[Expr]) -> Expr:
    """The parts printed one after another."""
    joined: list[Expr] = []
    for part in (
        p for whole in parts for p in (whole.args if whole.op == "text" else (whole,))
    ):
        if part.op == "const":
            words = str(part.value).lower() if part.type == BOOLEAN else str(part.value)
            part = const(
                joined.pop().value + words
                if joined and joined[-1].op == "const"
                else words
            )
        joined.append(part)
    if not joined or (len(joined) == 1 and joined[0].type == STRING):
        return joined[0] if joined else const("")
    return Expr("text", STRING, tuple(joined))

"""Which variables are surely not None at a point of the code, and which guards that spares.

The checks have proved more than mypy can see. This follows what mypy sees.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from flowc.ir import types
from flowc.ir.expressions import (
    Access,
    Attribute,
    Conditional,
    Default,
    Expr,
    Fallible,
    Index,
    IsDefined,
    Logical,
    Name,
    StepError,
    Text,
)
from flowc.ir.operations import may_be_null, proved
from flowc.ir.scalars import FILE, STRING
from flowc.ir.types import ByName, Record


@dataclass(frozen=True)
class Defined:
    """A set of variables, as bits, since each statement has its own."""

    bits: int = 0
    _positions: dict[Expr, int] = field(default_factory=dict)
    """Shared by all sets that derive from one."""

    def _bit(self, variable: Expr) -> int:
        return 1 << self._positions.setdefault(variable, len(self._positions))

    def __contains__(self, variable: Expr) -> bool:
        if not isinstance(variable, Fallible):
            return True
        return bool(self.bits & self._bit(variable))

    def __and__(self, other: Defined) -> Defined:
        return Defined(self.bits & other.bits, self._positions)

    def __or__(self, other: Defined) -> Defined:
        return Defined(self.bits | other.bits, self._positions)

    def __sub__(self, other: Defined) -> Defined:
        return Defined(self.bits & ~other.bits, self._positions)

    def assigned(self, variable: Expr, surely: bool) -> Defined:
        bit = self._bit(variable)
        return Defined(self.bits | bit if surely else self.bits & ~bit, self._positions)

    def assuming(self, condition: Expr, holds: bool) -> Defined:
        found = self
        for value in proved(condition, holds):
            if isinstance(value, Fallible):
                found = found.assigned(value, surely=True)
        return found


def may_be_missing(access: Access) -> bool:
    """Whether it may be undefined even where its owner is not."""
    if not isinstance(access, Attribute):
        return True
    if isinstance(held := access.owner.type, ByName):
        return access.name in held.optional
    options = types.members(held)
    return not all(
        o == FILE or (isinstance(o, Record) and access.name in o.fields)
        for o in options
    )


def needs_guard(expr: Expr, defined: Defined) -> bool:
    if isinstance(expr, Access):
        return (
            may_be_missing(expr)
            or may_be_null(expr)
            or needs_guard(expr.owner, defined)
        )
    return isinstance(expr, StepError) or expr not in defined


def is_redundant(choice: Conditional, defined: Defined) -> bool:
    """Whether both sides come to the same code, so that the condition is left out."""
    return _pruned(choice.then, defined) == _pruned(choice.otherwise, defined)


def _pruned(expr: Expr, defined: Defined) -> Expr:
    """Without the parts that need no code."""
    expr = expr.map_operands(lambda operand: _pruned(operand, defined))
    match expr:
        case Default(value) if not needs_guard(value, defined):
            return value
        case Conditional(then, _, otherwise) if then == otherwise:
            return then
        case Text((only,)) if types.base(only.type) == STRING:
            return only
    return expr


def reads(expr: Expr, defined: Defined) -> Iterator[tuple[Name, bool]]:
    """Each name that the expression's code reads, and whether it is surely not None."""
    match expr:
        case _ if isinstance(expr, Name):
            yield expr, expr in defined
        case Logical(op, terms):
            for term in terms:
                yield from reads(term, defined)
                defined = defined.assuming(term, op == "and")
        case Conditional(then) if is_redundant(expr, defined):
            yield from reads(then, defined)
        case Conditional(then, condition, otherwise):
            yield from reads(then, defined.assuming(condition, True))
            yield from reads(otherwise, defined.assuming(condition, False))
            yield from reads(condition, defined)
        case IsDefined(value):
            yield from _guarded_reads(value, defined)
        case Default(value, fallback):
            yield from _guarded_reads(value, defined)
            if needs_guard(value, defined):
                yield from reads(fallback, defined)
        case _:
            for operand in expr.operands:
                yield from reads(operand, defined)


def _guarded_reads(expr: Expr, defined: Defined) -> Iterator[tuple[Name, bool]]:
    """A key is worked out only once its owner has passed the guard."""
    if not isinstance(expr, Access):
        yield from reads(expr, defined)
        return
    yield from _guarded_reads(expr.owner, defined)
    if isinstance(expr, Index):
        yield from reads(expr.key, defined.assuming(IsDefined(expr.owner), True))

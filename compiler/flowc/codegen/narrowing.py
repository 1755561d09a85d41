"""How mypy has narrowed values at a point of the generated code, or a safe guess at it.

Once a comparison has ruled a value out, mypy rejects another comparison with it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from flowc.ir.expressions import (
    Compare,
    Const,
    Expr,
    In,
    IsDefined,
    IsVariant,
    Logical,
    Not,
)
from flowc.ir.operations import constants_tested, prefixes, root_of
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import Enum

Values = frozenset[object]

_MOST_FOLLOWED = 16
"""Each statement copies what is followed, so a long flow must let the oldest go."""


@dataclass(frozen=True)
class Narrowing:
    left: dict[Expr, Values] = field(default_factory=dict)
    """For each value that may have been narrowed, some that it can still have."""
    lost: set[Expr] = field(default_factory=set)
    """Values no longer followed, of which the worst is assumed. Later states share it."""
    shown: frozenset[Expr] = frozenset()
    """What it surely knows: the variants ruled out, and the fields that are not None."""

    def is_narrowed(self, subject: Expr) -> bool:
        return subject in self.left or subject in self.lost

    def may_be(self, subject: Expr, values: Iterable[object]) -> bool:
        if subject in self.lost:
            return False
        return subject not in self.left or self.left[subject].issuperset(values)

    def assigned(self, variable: Expr) -> Narrowing:
        left = {k: v for k, v in self.left.items() if root_of(k) != variable}
        return Narrowing(left, self.lost, self._shown_but(variable))

    def _shown_but(self, changed: Expr) -> frozenset[Expr]:
        return frozenset(one for one in self.shown if changed not in one.walk())

    def set_to(self, target: Expr, values: Iterable[object] | None) -> Narrowing:
        """After an attribute is assigned. `values` is None if that narrows nothing."""
        left = {k: v for k, v in self.left.items() if target not in prefixes(k)}
        narrowed = {} if values is None else {target: frozenset(values)}
        return Narrowing(left | narrowed, self.lost, self._shown_but(target))

    def assuming(self, condition: Expr, holds: bool) -> Narrowing:
        left = list(_narrowed(self.left, condition, holds).items())
        self.lost.update(subject for subject, _ in left[:-_MOST_FOLLOWED])
        return Narrowing(dict(left[-_MOST_FOLLOWED:]), self.lost, self.shown)


def merged(ways: list[Narrowing]) -> Narrowing:
    shown = frozenset.intersection(*(way.shown for way in ways))
    return Narrowing(_either([way.left for way in ways]), ways[0].lost, shown)


def _either(ways: list[dict[Expr, Values]]) -> dict[Expr, Values]:
    shared = (subject for subject in ways[0] if all(subject in way for way in ways))
    joined = {
        subject: frozenset().union(*(way[subject] for way in ways))
        for subject in shared
    }
    return {
        k: v
        for k, v in joined.items()
        if not (isinstance(k.type, Enum) and v >= set(k.type.values))
    }


def _narrowed(
    left: dict[Expr, Values], condition: Expr, holds: bool
) -> dict[Expr, Values]:
    match condition:
        case Not(operand):
            return _narrowed(left, operand, not holds)
        case Logical(word, terms):
            goes_on = word == "and"
            stops = []
            for term in terms:
                stops.append(_narrowed(left, term, not goes_on))
                left = _narrowed(left, term, goes_on)
            return left if holds == goes_on else _either(stops)
        case Compare("<" | "<=" | ">" | ">=") | IsDefined() | IsVariant():
            return left
        case In(needle, Const(value)):
            return _among(left, needle, frozenset([value]), holds)
        case Compare() | In():
            if tested := constants_tested(condition):
                subject, op, values = tested
                return _among(left, subject, frozenset(values), holds == (op == "=="))
            return left | dict.fromkeys(condition.operands, frozenset())
    return _among(left, condition, frozenset(["", 0]), not holds)


def _among(
    left: dict[Expr, Values], subject: Expr, values: Values, holds: bool
) -> dict[Expr, Values]:
    before = left.get(subject)
    if before is None and isinstance(subject.type, Enum):
        before = frozenset(subject.type.values)
    if before is None and subject.type == BOOLEAN:
        before = frozenset([True, False])
    if before is None:
        return left | {subject: values} if holds else left
    return left | {subject: before & values if holds else before - values}

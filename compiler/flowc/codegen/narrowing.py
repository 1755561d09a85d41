"""What mypy knows at a point of the generated code, or a safe guess at it.

Two of its deductions matter: that a variable is not None, and that a comparison
has ruled values out, after which it rejects a comparison with one of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from flowc.ir.expressions import READS, Expr, proved
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import Enum

Values = frozenset[object]

_MOST_FOLLOWED = 16
"""Each statement copies what is followed, so a long flow must let the oldest go."""


@dataclass(frozen=True)
class Narrowing:
    present: int = 0
    """A bit for each variable that is surely not None."""
    left: dict[Expr, Values] = field(default_factory=dict)
    """For each value that may have been narrowed, some that it can still have."""
    lost: set[Expr] = field(default_factory=set)
    """Values no longer followed, of which the worst is assumed. Later states share it."""

    def is_narrowed(self, subject: Expr) -> bool:
        return subject in self.left or subject in self.lost

    def may_be(self, subject: Expr, values: Iterable[object]) -> bool:
        if subject in self.lost:
            return False
        return subject not in self.left or self.left[subject].issuperset(values)

    def assigned(self, variable: Expr, bit: int, surely: bool) -> Narrowing:
        left = {k: v for k, v in self.left.items() if variable not in k.prefixes()}
        present = self.present | bit if surely else self.present & ~bit
        return Narrowing(present, left, self.lost)

    def given(
        self, condition: Expr, holds: bool, bits: Callable[[Expr], int]
    ) -> Narrowing:
        present = self.present
        for value in proved(condition, holds):
            present |= bits(value) if value.op in READS else 0
        left = list(_narrowed(self.left, condition, holds).items())
        self.lost.update(subject for subject, _ in left[:-_MOST_FOLLOWED])
        return Narrowing(present, dict(left[-_MOST_FOLLOWED:]), self.lost)


def merged(ways: list[Narrowing]) -> Narrowing:
    present = -1
    for way in ways:
        present &= way.present
    return Narrowing(present, _either([way.left for way in ways]), ways[0].lost)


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
    op, args = condition.op, condition.args
    if op == "not":
        return _narrowed(left, args[0], not holds)
    if op in ("and", "or"):
        goes_on, stops = op == "and", []
        for arg in args:
            stops.append(_narrowed(left, arg, not goes_on))
            left = _narrowed(left, arg, goes_on)
        return left if holds == goes_on else _either(stops)
    if op in ("<", "<=", ">", ">=", "defined"):
        return left
    if op not in ("==", "!=", "in"):
        return _among(left, condition, frozenset(["", 0]), not holds)
    options = args[1].args if op == "in" and args[1].op == "list" else args[1:]
    if all(option.op == "const" for option in options):
        return _among(
            left, args[0], frozenset(o.value for o in options), holds == (op != "!=")
        )
    return left | dict.fromkeys(args, frozenset())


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

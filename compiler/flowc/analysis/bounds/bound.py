"""Upper bounds, which say what is missing when they are infinite."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Bound:
    value: float = 0
    missing: tuple[str, ...] = ()
    """Where it is infinite: each cause, with the key that would give a bound."""

    @classmethod
    def unlimited(cls, cause: str) -> Bound:
        return cls(math.inf, (cause,))

    def __bool__(self) -> bool:
        return self.value > 0

    def __add__(self, other: Bound | float) -> Bound:
        other = _bound(other)
        return self._with(other, self.value + other.value)

    def __mul__(self, other: Bound | float) -> Bound:
        other = _bound(other)
        return self._with(other, self.value * other.value) if self and other else ZERO

    def at_most(self, other: Bound | float | None) -> Bound:
        if other is None or self.value <= _bound(other).value:
            return self
        return _bound(other)

    def at_least(self, other: Bound | float) -> Bound:
        other = _bound(other)
        return self._with(other, max(self.value, other.value))

    def floor(self) -> Bound:
        return self if self.missing else Bound(math.floor(self.value))

    def _with(self, other: Bound, value: float) -> Bound:
        return Bound(value, tuple(dict.fromkeys(self.missing + other.missing)))


ZERO, ONE = Bound(), Bound(1)


def total(bounds: Iterable[Bound]) -> Bound:
    return sum(bounds, ZERO)


def largest(bounds: Iterable[Bound]) -> Bound:
    found = ZERO
    for bound in bounds:
        found = found.at_least(bound)
    return found


def _bound(value: Bound | float) -> Bound:
    return value if isinstance(value, Bound) else Bound(value)


@dataclass(frozen=True)
class Spend:
    """The most that some part of a run can use."""

    calls: Bound = ZERO
    dollars: Bound = ZERO
    dearest: Bound = ZERO
    """The dollars of its dearest call."""

    @classmethod
    def of_call(cls, dollars: Bound) -> Spend:
        return cls(ONE, dollars, dollars)

    def __add__(self, other: Spend) -> Spend:
        dearest = self.dearest.at_least(other.dearest)
        return Spend(self.calls + other.calls, self.dollars + other.dollars, dearest)

    def __mul__(self, times: Bound | float) -> Spend:
        dearest = self.dearest if times else ZERO
        return Spend(self.calls * times, self.dollars * times, dearest)

    def or_else(self, other: Spend) -> Spend:
        """Covers whichever of the two happens."""
        return Spend(
            self.calls.at_least(other.calls),
            self.dollars.at_least(other.dollars),
            self.dearest.at_least(other.dearest),
        )

    def within(self, other: Spend) -> Spend:
        """The tighter of two bounds on the same thing."""
        calls, dollars = self.calls, self.dollars
        return Spend(
            calls.at_most(other.calls), dollars.at_most(other.dollars), self.dearest
        )

    def cut_to(self, most_calls: int | None) -> Spend:
        if most_calls is None:
            return self
        return self.within(Spend.of_call(self.dearest) * most_calls)

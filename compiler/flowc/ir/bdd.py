"""Boolean functions as binary decision diagrams, so that paths need not be listed."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

TRUE, FALSE = 1, -1
MAX_WORK = 1_000_000


class TooComplex(Exception):
    pass


class Bdd:
    """A function is an int, and its negation is the negative. Equal ones are equal."""

    def __init__(self) -> None:
        self._nodes = [(0, 0, 0), (0, TRUE, TRUE)]
        self._unique: dict[tuple[int, int, int], int] = {}
        self._known: dict[tuple[int, int], int] = {}
        self._variables = 0

    def one_of(self, count: int) -> list[int]:
        """New conditions of which exactly one holds."""
        options, rest = [], TRUE
        for _ in range(count - 1):
            # A newer variable goes on top, so extending a path costs one node.
            self._variables += 1
            variable = self._node(self._variables, FALSE, TRUE)
            options.append(self.both(rest, variable))
            rest = self.both(rest, -variable)
        return [*options, rest]

    def both(self, one: int, other: int) -> int:
        stack = [(one, other)]
        while stack:
            a, b = stack[-1]
            if self._quick(a, b) is not None:
                stack.pop()
                continue
            top = max(self._nodes[abs(a)][0], self._nodes[abs(b)][0])
            halves = list(zip(self._split(a, top), self._split(b, top)))
            low, high = (self._quick(*half) for half in halves)
            if low is None or high is None:
                stack += halves
            else:
                self._known[a, b] = self._node(top, low, high)
                if len(self._known) > MAX_WORK:
                    raise TooComplex
        return self._quick(one, other) or FALSE

    def all(self, conditions: Iterable[int]) -> int:
        return reduce(self.both, conditions, TRUE)

    def any(self, conditions: Iterable[int]) -> int:
        return -self.all(-condition for condition in conditions)

    def overlap(self, one: int, other: int) -> bool:
        return self.both(one, other) != FALSE

    def implies(self, one: int, other: int) -> bool:
        return not self.overlap(one, -other)

    def first_overlap(self, conditions: list[int]) -> tuple[int, int] | None:
        """The positions of two conditions that can hold together."""
        seen = FALSE
        for later, condition in enumerate(conditions):
            if self.overlap(seen, condition):
                return (
                    next(
                        i
                        for i, c in enumerate(conditions)
                        if self.overlap(c, condition)
                    ),
                    later,
                )
            seen = self.any([seen, condition])
        return None

    def _quick(self, a: int, b: int) -> int | None:
        if FALSE in (a, b) or a == -b:
            return FALSE
        if a in (TRUE, b):
            return b
        return a if b == TRUE else self._known.get((a, b))

    def _split(self, function: int, variable: int) -> tuple[int, int]:
        top, low, high = self._nodes[abs(function)]
        if top != variable:
            return function, function
        return (low, high) if function > 0 else (-low, -high)

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        if high < 0:
            return -self._node(variable, -low, -high)
        key = (variable, low, high)
        if key not in self._unique:
            self._unique[key] = len(self._nodes)
            self._nodes.append(key)
        return self._unique[key]

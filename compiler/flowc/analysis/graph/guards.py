"""Says which of one step's conditions can hold together, and what they leave out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from flowc.analysis.expressions.operators import COMPARE, MIRRORED
from flowc.analysis.resolve.model import Step
from flowc.ir import types
from flowc.ir.bdd import FALSE, TRUE, Bdd
from flowc.ir.expressions import Expr
from flowc.ir.scalars import INTEGER, STRING
from flowc.ir.types import Enum

_OTHER_TEXT = "\ud800"


class Guards:
    """Each value that is compared with constants gets one case per distinct outcome."""

    def __init__(self, bdd: Bdd, step: Step, conditions: list[Expr]) -> None:
        self._bdd, self._step = bdd, step
        self._constants: dict[Expr, list[Any]] = defaultdict(list)
        self._cases: dict[object, dict[Any, int]] = {}
        for expr in (inner for condition in conditions for inner in condition.walk()):
            if tested := _test_of(expr):
                self._constants[expr.args[0]] += tested[1]

    def holds(self, condition: Expr) -> int:
        bdd, args = self._bdd, condition.args
        match condition.op:
            case "const":
                return TRUE if condition.value else FALSE
            case "not":
                return -self.holds(args[0])
            case "and":
                return bdd.all(map(self.holds, args))
            case "or":
                return bdd.any(map(self.holds, args))
            case "unknown":
                return bdd.one_of(2)[0]
        if tested := _test_of(condition):
            op, constants = tested
            cases = self._cases_of(args[0], lambda: self._samples(args[0]))
            if op == "==":
                return bdd.any(cases.get(c, FALSE) for c in constants)
            return bdd.any(
                case
                for value, case in cases.items()
                if any(COMPARE[op](value, c) for c in constants)
            )
        if condition.op in COMPARE:
            op, pair = condition.op, args
            if pair[::-1] in self._cases:
                op, pair = MIRRORED.get(op, op), pair[::-1]
            signs = self._cases_of(pair, lambda: [-1, 0, 1])
            return bdd.any(case for sign, case in signs.items() if COMPARE[op](sign, 0))
        return self._cases_of(condition, lambda: [True, False])[True]

    def example(self, situation: int) -> str:
        """Values under which the situation arises, in words; empty if none can be named."""
        found: list[str] = []
        for subject, cases in self._cases.items():
            possible = [
                v for v, case in cases.items() if self._bdd.overlap(situation, case)
            ]
            if (
                isinstance(subject, Expr)
                and (name := spell(subject))
                and len(possible) < len(cases)
            ):
                shown = (
                    possible
                    if not found and isinstance(subject.type, Enum)
                    else possible[:1]
                )
                found.append(f"`{name}` is {' or '.join(map(_spell_value, shown))}")
                situation = self._bdd.both(situation, cases[possible[0]])
        return " and ".join(found)

    def _cases_of(
        self, subject: object, values: Callable[[], list[Any]]
    ) -> dict[Any, int]:
        if subject not in self._cases:
            distinct = list(dict.fromkeys(values()))
            self._cases[subject] = dict(zip(distinct, self._bdd.one_of(len(distinct))))
        return self._cases[subject]

    def _samples(self, subject: Expr) -> list[Any]:
        constants = self._constants[subject]
        if isinstance(subject.type, Enum):
            return list(subject.type.values)
        if not types.is_numeric(subject.type):
            return [*constants, _OTHER_TEXT]
        bounds = types.facets_of(subject.type)
        if subject.op == "length":
            bounds = types.facets_of(subject.args[0].type)
        low, high = bounds.low, bounds.high
        if subject.op in ("length", "visits"):
            low = max(low or 0, subject.value is self._step)
        marks = sorted({Fraction(c) for c in (*constants, low, high) if c is not None})
        points: set[Fraction | int] = {*marks, marks[0] - 1, marks[-1] + 1}
        points |= {(a + b) / 2 for a, b in pairwise(marks)}
        if types.base(subject.type) == INTEGER:
            points = {rounded(p) for p in points for rounded in (math.floor, math.ceil)}
        return [
            p
            for p in sorted(points)
            if (low is None or p >= low) and (high is None or p <= high)
        ]


def _test_of(expr: Expr) -> tuple[str, list[Any]] | None:
    """For a comparison with constants, its operator and the constants that satisfy it."""
    if expr.op not in (*COMPARE, "in"):
        return None
    subject, other = expr.args
    op, options = ("==", other.args) if expr.op == "in" else (expr.op, (other,))
    if (
        (expr.op == "in" and other.op != "list")
        or not options
        or any(o.op != "const" for o in options)
    ):
        return None
    numeric = all(types.is_numeric(e.type) for e in (subject, *options))
    textual = all(types.base(e.type) == STRING for e in (subject, *options))
    if numeric or (textual and (op in ("==", "!=") or isinstance(subject.type, Enum))):
        return op, [option.value for option in options]
    return None


def spell(expr: Expr) -> str | None:
    """A simple expression as a spec would have it."""
    inner = spell(expr.args[0]) if expr.args else ""
    match expr.op:
        case "step":
            return str(expr.value.name)
        case "visits":
            return f"visits.{expr.value.name}"
        case "inputs" | "task":
            return expr.op
        case "field" if inner:
            return f"{inner}.{expr.value}"
        case "length" | "lower" | "upper" | "trim" if inner:
            return f"{inner} | {expr.op}"
        case "defined" if inner:
            return f"{inner} is defined"
    return None


def _spell_value(value: object) -> str:
    if value == _OTHER_TEXT:
        return "any other text"
    if isinstance(value, Fraction):
        value = int(value) if value.denominator == 1 else float(value)
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"

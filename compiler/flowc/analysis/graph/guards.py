"""Says which of one step's conditions can hold together, and what they leave out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

from flowc.analysis.expressions.operators import COMPARE, MIRRORED
from flowc.ir import types
from flowc.ir.bdd import FALSE, TRUE, Bdd
from flowc.ir.expressions import (
    Attribute,
    Compare,
    Comparison,
    Const,
    Expr,
    Filtered,
    Inputs,
    Invalid,
    IsDefined,
    IsVariant,
    Logical,
    Narrowed,
    Not,
    StepError,
    StepValue,
    Task,
    Vars,
    Visits,
)
from flowc.ir.operations import const, constants_tested, value_of
from flowc.ir.printing import spell
from flowc.ir.scalars import DATE, DECIMAL, INTEGER, STRING
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Enum, Record
from flowc.ir.variants import unnarrowed, variants_of

_OTHER_TEXT = "\ud800"
_LAST_DAY = date.max.toordinal()


class Guards:
    """Each value that is compared with constants gets one case per distinct outcome."""

    def __init__(self, bdd: Bdd, step: StepRef, conditions: list[Expr]) -> None:
        self._bdd = bdd
        self._step = step
        self._constants: dict[Expr, list[Any]] = defaultdict(list)
        self._variants: dict[Expr, list[Record]] = defaultdict(list)
        self._cases: dict[object, dict[Any, int]] = {}
        for expr in (inner for condition in conditions for inner in condition.walk()):
            if tested := _test_of(expr):
                self._constants[tested[0]] += tested[2]
            elif isinstance(expr, IsVariant):
                self._variants[unnarrowed(expr.value)] += variants_of(expr.value.type)

    def holds(self, condition: Expr) -> int:
        bdd = self._bdd
        if tested := _test_of(condition):
            subject, op, constants = tested
            cases = self._cases_of(subject, lambda: self._samples(subject))
            if op == "==":
                return bdd.any(cases.get(c, FALSE) for c in constants)
            return bdd.any(
                case
                for value, case in cases.items()
                if any(COMPARE[op](value, c) for c in constants)
            )
        match condition:
            case Const(value):
                return TRUE if value else FALSE
            case Not(operand):
                return -self.holds(operand)
            case Logical(word, terms):
                return (bdd.all if word == "and" else bdd.any)(map(self.holds, terms))
            case IsVariant(value, variant):
                subject = unnarrowed(value)
                cases = self._cases_of(subject, lambda: self._variants[subject])
                return cases.get(variant, FALSE)
            case IsDefined(StepError(step)) if step is self._step:
                return FALSE if step.has_error_route else self.failed()
            case Invalid():
                return bdd.one_of(2)[0]
            case Compare(op, left, right):
                if (right, left) in self._cases:
                    op, left, right = MIRRORED.get(op, op), right, left
                signs = self._cases_of((left, right), lambda: [-1, 0, 1])
                return bdd.any(
                    case for sign, case in signs.items() if COMPARE[op](sign, 0)
                )
        # Any other is taken to be unrelated to the rest.
        return self._cases_of(condition, lambda: [True, False])[True]

    def failed(self) -> int:
        """When the step has. Where its own conditions can tell, they are related to it."""
        step = self._step
        if step.has_error_route or step.may_be_null:
            return self._cases_of("failed", lambda: [True, False])[True]
        return -self.holds(IsDefined(value_of(step)))

    def decides(self, condition: Expr) -> bool:
        """Whether its cases settle a condition that may not be one of its own."""
        if tested := _test_of(condition):
            subject, _, constants = tested
            known = self._constants.get(subject, [])
            is_enum = isinstance(subject.type, Enum)
            return bool(known) and (is_enum or all(c in known for c in constants))
        match condition:
            case Not() | Logical():
                return all(map(self.decides, condition.operands))
            case Compare(_, left, right):
                return (left, right) in self._cases or (right, left) in self._cases
        return condition in self._cases

    def at_most(self, count: Expr, most: int) -> int:
        """The cases in which an integer can be this small."""
        marks = self._constants.get(count, [])

        def least(sample: int) -> float:
            """Of the integers that the sample stands for."""
            below = [math.floor(mark) + 1 for mark in marks if mark < sample]
            return sample if sample in marks else max(below, default=-math.inf)

        cases = self._cases.get(count, {})
        return -self._bdd.any(c for sample, c in cases.items() if least(sample) > most)

    def example(self, situation: int) -> str:
        """Values under which the situation arises, in words; empty if none can be named."""
        found: list[str] = []
        for subject, cases in self._cases.items():
            possible = [
                v for v, case in cases.items() if self._bdd.overlap(situation, case)
            ]
            if (
                isinstance(subject, Expr)
                and _is_simple(subject)
                and len(possible) < len(cases)
            ):
                shown = (
                    possible
                    if not found and isinstance(subject.type, Enum | types.Union)
                    else possible[:1]
                )
                found.append(
                    f"`{spell(subject)}` is {' or '.join(map(_spell_value, shown))}"
                )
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
        if subject.type == DATE:
            days = {day.toordinal() + n for day in constants for n in (-1, 0, 1)}
            return [date.fromordinal(n) for n in sorted(days) if 0 < n <= _LAST_DAY]
        if not (types.is_numeric(subject.type) or subject.type == DECIMAL):
            return [*constants, _OTHER_TEXT]
        bounds = types.facets_of(subject.type)
        low, high = bounds.low, bounds.high
        if isinstance(subject, Filtered) and subject.filter.name == "length":
            bounds = types.facets_of(subject.value.type)
            low, high = bounds.low or 0, bounds.high
        elif isinstance(subject, Visits):
            low = int(subject.step is self._step)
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


def _test_of(expr: Expr) -> tuple[Expr, Comparison, list[Any]] | None:
    """A comparison with constants whose outcomes can be listed."""
    if not (tested := constants_tested(expr)) or not tested[2]:
        return None
    subject, op, constants = tested
    compared = [subject.type, *(const(value).type for value in constants)]
    numeric = all(map(types.is_numeric, compared))
    textual = all(types.base(type_) == STRING for type_ in compared)
    is_parsed = subject.type in (DATE, DECIMAL) and all(
        type(value) in (date, Decimal) for value in constants
    )
    if is_parsed:
        return tested
    if numeric or (textual and (op in ("==", "!=") or isinstance(subject.type, Enum))):
        return tested
    return None


def _is_simple(expr: Expr) -> bool:
    """Whether it is short enough to name in a message."""
    match expr:
        case (
            Attribute(inner)
            | Narrowed(inner)
            | IsDefined(inner)
            | Filtered(_, inner, ())
        ):
            return _is_simple(inner)
    return isinstance(expr, StepValue | Visits | Inputs | Vars | Task)


def _spell_value(value: object) -> str:
    if value == _OTHER_TEXT:
        return "any other text"
    if isinstance(value, Record):
        return types.describe(value)
    if isinstance(value, Fraction):
        value = int(value) if value.denominator == 1 else float(value)
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"

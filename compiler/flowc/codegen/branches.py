"""Writes a branch as `match` or `if`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, assert_never

from flowc.codegen.code import Code, call, indented, literal, quoted, ternary
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.structure.blocks import Arm, Block, Branch, Goto
from flowc.ir.expressions import Attribute, Compare, Expr, In, Logical, StepValue
from flowc.ir.graph import KeywordMatch, SelectionFunction
from flowc.ir.operations import (
    const,
    constants_tested,
    list_literal,
    negation,
    value_of,
)
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import Enum

Body = Callable[[Sequence[Block]], tuple[list[str], bool]]
"""Writes blocks: their lines, and whether control can reach their end."""

_MOST_INVERTED = 3
"""Each empty arm that is turned into `if not …` indents all that follow it."""


def write_branch(branch: Branch, frame: Frame, body: Body) -> tuple[list[str], bool]:
    if len(branch.arms) == 1:
        return body(branch.arms[0].body)
    writer = _BranchWriter(frame, body)
    if branch.choice:
        lines = writer.selection(branch)
    elif tested := _enum_tested(branch.arms, frame):
        lines = writer.match(branch.arms, *tested)
    else:
        lines = writer.chain(branch.arms)
    frame.narrowing = merged(writer.ends) if writer.ends else frame.narrowing
    return lines, bool(writer.ends)


class _BranchWriter:
    def __init__(self, frame: Frame, body: Body) -> None:
        self._frame = frame
        self._body = body
        self._write = ExpressionWriter(frame)
        self.ends: list[Narrowing] = []
        """For each arm after which control goes on."""

    def _arm(self, blocks: list[Block], condition: Expr | None) -> list[str]:
        frame = self._frame
        with frame.scope():
            if condition:
                frame.assume(condition, True)
            written, goes_on = self._body(blocks)
            if goes_on:
                self.ends.append(frame.narrowing)
        if condition:
            frame.assume(condition, False)
        return indented(written)

    def selection(self, branch: Branch) -> list[str]:
        chosen = _selection(branch, self._frame).source
        arms = branch.arms
        bodies = {arm: self._arm(arm.body, None) for arm in arms}
        if all(map(_goto, arms)):
            return [f"step = {chosen}"]
        patterns = {arm: quoted(arm.targets[0].name) for arm in arms if arm.body}
        if len(patterns) == 1:
            ((arm, name),) = patterns.items()
            return [f"if {chosen} == {name}:", *bodies[arm]]
        if len(patterns) == len(arms) > len(self.ends):
            # mypy must see that control cannot pass by all the cases.
            patterns[arms[-1]] = "_"
        return _match(chosen, patterns, bodies) if patterns else [chosen]

    def match(
        self, arms: list[Arm], subject: Expr, values: list[list[Any]]
    ) -> list[str]:
        written = {arm: own for arm, own in zip(arms, values) if arm.body}
        if len(written) == 1:
            ((arm, own),) = written.items()
            test: Expr = Compare("==", subject, const(own[0]))
            if own[1:]:
                test = In(subject, list_literal(tuple(map(const, own))))
            return self.chain([Arm(test, arm.targets, arm.body), Arm(None, [])])
        patterns = {
            arm: " | ".join(quoted(v) if isinstance(v, str) else str(v) for v in own)
            for arm, own in written.items()
        }
        if len(written) == len(arms) and arms[-1].condition is None:
            patterns[arms[-1]] = "_"
        code = self._write.value(subject).source
        bodies = {arm: self._arm(arm.body, arm.condition) for arm in arms}
        return _match(code, patterns, bodies)

    def chain(self, arms: list[Arm]) -> list[str]:
        """`if`, `elif` and `else`."""
        lines: list[str] = []
        inverts = sum(not arm.body for arm in arms) <= _MOST_INVERTED
        for number, arm in enumerate(arms[:-1]):
            assert arm.condition
            word = "elif" if number else "if"
            if inverts and not arm.body:
                return [*lines, *self._unless(word, arm.condition, arms[number + 1 :])]
            test = self._write.value(arm.condition)
            lines += [f"{word} {test.source}:", *self._arm(arm.body, arm.condition)]
        last = self._arm(arms[-1].body, None)
        if len(arms) == 2 and (one := _goto(arms[0])) and (other := _goto(arms[1])):
            return [f"step = {ternary(one, test, other).source}"]
        return [*lines, "else:", *last] if arms[-1].body else lines

    def _unless(self, word: str, condition: Expr, rest: list[Arm]) -> list[str]:
        """The arms after an empty one."""
        test = negation(condition)
        if len(rest) == 2 and rest[0].condition and not rest[1].body:
            test = Logical("and", (test, rest[0].condition), BOOLEAN)
            rest = rest[:1]
        opening = f"{word} {self._write.value(test).source}:"
        if rest[1:]:
            self._arm([], condition)
            return [opening, *indented(self.chain(rest))]
        lines = self._arm(rest[0].body, test)
        self._arm([], None)
        return [opening, *lines]


def _goto(arm: Arm) -> Code | None:
    """The next case of a state machine, if going there is all that the arm does."""
    match arm.body:
        case [Goto(target)]:
            return literal(target.name)
    return None


def _match(
    subject: str, patterns: dict[Arm, str], bodies: dict[Arm, list[str]]
) -> list[str]:
    lines = [f"match {subject}:"]
    for arm, pattern in patterns.items():
        lines += indented([f"case {pattern}:", *bodies[arm]])
    return lines


def _selection(branch: Branch, frame: Frame) -> Code:
    choice, unit = branch.choice, frame.unit
    assert choice and choice.selection
    answer = ExpressionWriter(frame).value(value_of(branch.source))
    options = literal([edge.target.name for edge in choice.edges])
    match choice.selection:
        case KeywordMatch(keywords, default):
            words = [literal(keywords)] if keywords else []
            return call(
                "await run.match_keywords",
                *(unit.step(branch.source), answer, options, *words),
                keywords={"default": literal(default)} if default else {},
            )
        case SelectionFunction(function, parameters):
            more = [] if parameters is None else [literal(parameters)]
            steps = unit.step(function), unit.step(branch.source)
            return call("await run.select", *steps, answer, options, *more)
        case _:
            assert_never(choice.selection)


def _enum_tested(arms: list[Arm], frame: Frame) -> tuple[Expr, list[list[Any]]] | None:
    """The enum that all arms test, and the values that take each, if `match` suits."""
    tests = [_tested(arm.condition) for arm in arms if arm.condition]
    subjects = {subject for test in tests for subject, _ in test}
    if len(tests) < 2 or not all(tests) or len(subjects) > 1:
        return None
    (subject,) = subjects
    if (
        not isinstance(subject.type, Enum)
        or not isinstance(subject, Attribute | StepValue)
        or frame.narrowing.is_narrowed(subject)
    ):
        return None
    left: dict[object, None] = dict.fromkeys(subject.type.values)
    values = []
    for test in tests[: len(arms) - 1]:
        values.append([v for v in dict.fromkeys(v for _, v in test) if v in left])
        for value in values[-1]:
            del left[value]
    values.append(list(left))
    is_sound = all(values) and any(arm.body for arm in arms)
    return (subject, values) if is_sound else None


def _tested(condition: Expr) -> list[tuple[Expr, object]]:
    """The equalities with constants that the condition is an `or` of; else nothing."""
    if isinstance(condition, Logical) and condition.op == "or":
        parts = [_tested(term) for term in condition.terms]
        return [test for part in parts for test in part] if all(parts) else []
    match constants_tested(condition):
        case subject, "==", values:
            return [(subject, value) for value in values]
    return []

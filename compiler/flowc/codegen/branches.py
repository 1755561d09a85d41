"""Writes a branch as `match` or `if`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from flowc.codegen.code import Code, call, indented, literal, quoted
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.structure.blocks import Arm, Block, Branch
from flowc.ir.expressions import Attribute, Expr, Logical, StepValue
from flowc.ir.graph import KeywordMatch, SelectionFunction
from flowc.ir.operations import constants_tested, negation, value_of
from flowc.ir.types import Enum

Body = Callable[[Sequence[Block]], tuple[list[str], bool]]
"""Writes blocks: their lines, and whether control can reach their end."""


def write_branch(branch: Branch, frame: Frame, body: Body) -> tuple[list[str], bool]:
    lines: list[str] = []
    ends: list[Narrowing] = []

    def arm(opening: str, blocks: list[Block], condition: Expr | None) -> list[str]:
        with frame.scope():
            if condition:
                frame.assume(condition, True)
            written, goes_on = body(blocks)
            ends.extend([frame.narrowing] * goes_on)
        if condition:
            frame.assume(condition, False)
        return (
            [] if opening == "else:" and not written else [opening, *indented(written)]
        )

    arms, write = branch.arms, ExpressionWriter(frame)
    if len(arms) == 1:
        return body(arms[0].body)
    if branch.choice:
        lines.append(f"match {_selection(branch, frame).source}:")
        for one in arms[1:]:
            lines += indented(
                arm(f"case {quoted(one.targets[0].name)}:", one.body, None)
            )
        lines += indented(arm("case _:", arms[0].body, None))
    elif matched := _patterns(arms, frame):
        lines.append(f"match {write.value(matched[0]).source}:")
        for one, pattern in zip(arms, matched[1]):
            lines += indented(arm(f"case {pattern}:", one.body, one.condition))
    else:
        if len(arms) == 2 and not arms[0].body and arms[0].condition:
            arms = [Arm(negation(arms[0].condition), [], arms[1].body), arms[0]]
        for number, one in enumerate(arms[:-1]):
            assert one.condition
            opening = (
                f"{'elif' if number else 'if'} {write.value(one.condition).source}:"
            )
            lines += arm(opening, one.body, one.condition)
        lines += arm("else:", arms[-1].body, None)
    frame.narrowing = merged(ends) if ends else frame.narrowing
    return lines, bool(ends)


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


def _patterns(arms: list[Arm], frame: Frame) -> tuple[Expr, list[str]] | None:
    """The enum that all arms test, and a pattern for each, if `match` suits them."""
    tests = [_tested(arm.condition) for arm in arms if arm.condition]
    subjects = {subject for test in tests for subject, _ in test}
    if (
        len(tests) < 2
        or not all(tests)
        or len(subjects) > 1
        or (len(arms) == 2 and not all(a.body for a in arms))
    ):
        return None
    (subject,) = subjects
    if (
        not isinstance(subject.type, Enum)
        or not isinstance(subject, Attribute | StepValue)
        or frame.narrowing.is_narrowed(subject)
    ):
        return None
    spelled = [
        dict.fromkeys(quoted(v) if isinstance(v, str) else str(v) for _, v in test)
        for test in tests
    ]
    return subject, [*(" | ".join(values) for values in spelled), "_"]


def _tested(condition: Expr) -> list[tuple[Expr, object]]:
    """The equalities with constants that the condition is an `or` of; else nothing."""
    if isinstance(condition, Logical) and condition.op == "or":
        parts = [_tested(term) for term in condition.terms]
        return [test for part in parts for test in part] if all(parts) else []
    match constants_tested(condition):
        case subject, "==", values:
            return [(subject, value) for value in values]
    return []

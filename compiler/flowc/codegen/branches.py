"""Writes a branch as `match` or `if`."""

from __future__ import annotations

from collections.abc import Callable

from flowc.analysis.expressions.scope import value_of
from flowc.codegen.code import Code, call, literal, quoted
from flowc.codegen.expressions import Expressions
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.structure.blocks import Arm, Block, Branch
from flowc.ir.expressions import Expr, negation
from flowc.ir.imports import Import
from flowc.ir.types import Enum

Body = Callable[[list[Block]], tuple[list[str], bool]]
"""Writes blocks: their lines, and whether control can reach their end."""


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines or ["pass"]]


def write_branch(branch: Branch, frame: Frame, body: Body) -> tuple[list[str], bool]:
    lines: list[str] = []
    ends: list[Narrowing] = []

    def arm(opening: str, blocks: list[Block], condition: Expr | None) -> list[str]:
        before = frame.narrowing
        if condition:
            frame.learn(condition, True)
        written, goes_on = body(blocks)
        ends.extend([frame.narrowing] * goes_on)
        frame.narrowing = before
        if condition:
            frame.learn(condition, False)
        return (
            [] if opening == "else:" and not written else [opening, *indented(written)]
        )

    arms, write = branch.arms, Expressions(frame)
    if len(arms) == 1:
        return body(arms[0].body)
    if branch.selection:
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
    choice, unit = branch.selection, frame.unit
    assert choice
    answer = Expressions(frame).value(value_of(branch.source))
    options = literal([edge.target.name for edge in choice.edges])
    if not isinstance(choice.by, Import):
        return call(
            "keyword_match",
            answer,
            options,
            *[literal(choice.keywords)] * bool(choice.keywords),
        )
    parameters = [literal(choice.parameters.plain())] if choice.parameters else []
    return call(
        "await run.select",
        unit.step(choice.by),
        unit.step(branch.source),
        answer,
        options,
        *parameters,
    )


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
        or subject.op not in ("field", "step")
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
    if condition.op == "or":
        parts = [_tested(arg) for arg in condition.args]
        return [test for part in parts for test in part] if all(parts) else []
    if condition.op not in ("==", "in") or (
        condition.op == "in" and condition.args[1].op != "list"
    ):
        return []
    subject, other = condition.args
    options = other.args if condition.op == "in" else (other,)
    return (
        [(subject, o.value) for o in options]
        if all(o.op == "const" for o in options)
        else []
    )

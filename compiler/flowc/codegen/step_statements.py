"""Writes the statements for one step: its call, its `set`, and what its failure does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from flowc.codegen import calls
from flowc.codegen.code import call, indented
from flowc.codegen.frame import Frame
from flowc.codegen.liveness import Liveness
from flowc.codegen.narrowing import merged
from flowc.codegen.plan import Plan
from flowc.codegen.step_values import assign_previous
from flowc.codegen.structure.blocks import Attempt, Block, Do, Finish
from flowc.codegen.variables import assignments, has_bounds
from flowc.ir.expressions import Previous, StepValue, Variable, Vars
from flowc.ir.operations import can_raise
from flowc.ir.steps import Return, Step


class Statements(Protocol):
    """The writer of the function that the step stands in."""

    frame: Frame
    plan: Plan
    live: Liveness
    in_loop: bool
    cleared: set[Variable]

    def write(self, blocks: Sequence[Block]) -> tuple[list[str], bool]: ...

    def assign(self, variables: Sequence[Variable], surely: bool) -> list[str]: ...


class _Body(NamedTuple):
    lines: list[str]
    fails_late: bool
    """Whether it can fail once the step's value has been assigned."""


def write_step(block: Do, outer: Statements, is_tail: bool) -> list[str]:
    step = outer.plan.steps[block.step]
    lines = _previous(block, outer)
    if is_tail:
        return [*lines, *_call(step, outer.frame, "return ")]
    if step.ref.may_fail and (step.assignments or _can_fail_first(step)):
        before = outer.frame.narrowing
        body = _body(step, outer, raises=True)
        outer.frame.narrowing = merged([before, outer.frame.narrowing])
        return [*lines, *_try(step, body, outer)]
    return [*lines, *_body(step, outer, raises=False).lines]


def write_attempt(attempt: Attempt, outer: Statements) -> tuple[list[str], bool]:
    frame, step = outer.frame, outer.plan.steps[attempt.do.step]
    frame.defined = outer.live.defined_at[attempt.do]
    before = frame.narrowing
    lines = _previous(attempt.do, outer)
    lines += _try(step, _body(step, outer, raises=True), outer)
    succeeded = frame.narrowing
    frame.narrowing = merged([before, succeeded])
    on_error, error_goes_on = outer.write(attempt.on_error)
    ends = [frame.narrowing] if error_goes_on else []
    frame.narrowing = succeeded
    on_success, goes_on = outer.write(attempt.on_success)
    if goes_on:
        ends.append(frame.narrowing)
    frame.narrowing = merged(ends or [succeeded])
    lines += indented(on_error) if on_error else []
    lines += ["else:", *indented(on_success)] if on_success else []
    return lines, bool(ends)


def write_finish(block: Finish, outer: Statements) -> list[str]:
    frame, step = outer.frame, outer.plan.steps[block.step]
    lines = _previous(block, outer)
    if not (isinstance(step, Return) and step.assignments):
        returns = isinstance(step, Return) and frame.is_flow
        return [*lines, *_call(step, frame, "return " if returns else "raise ")]
    value = StepValue(step.ref)
    name = target = frame.name(value)
    if not (frame.holder and value in outer.live.read):
        name = frame.unit.variable(value)
        target = f"{name}: {frame.unit.module.classes.annotation(step.result.type)}"
    lines += _call(step, frame, f"{target} = ")
    lines += write_set(step, frame).lines
    if frame.is_flow:
        return [*lines, f"return {name}"]
    return [*lines, f"raise {frame.unit.module.library.name('EarlyReturn')}({name})"]


def _previous(block: Do | Finish, outer: Statements) -> list[str]:
    previous = outer.live.fetches.get(block)
    return assign_previous(previous, outer.plan, outer.frame) if previous else []


def _can_fail_first(step: Step) -> bool:
    """Before its call. What fails for one item fails that item."""
    first = [step.for_each.expr] if step.for_each else calls.expressions_read(step)
    return any(map(can_raise, first))


def _call(step: Step, frame: Frame, start: str, raises: bool = False) -> list[str]:
    """`start` is what stands before the step's value in its statement."""
    before = frame.unit.module.library.fallible_calls
    lines = [f"{start}await {calls.awaitable(step, frame, raises).source}"]
    return prepared(lines, step, frame, since=before)


def prepared(lines: list[str], step: Step, frame: Frame, since: int) -> list[str]:
    """`since` is the count of fallible calls before the step's call was written."""
    if frame.unit.module.library.fallible_calls == since or not _can_fail_first(step):
        return lines
    preparing = call("run.preparing", frame.unit.step(step.ref))
    return [f"async with {preparing.source}:", *indented(lines)]


def _body(step: Step, outer: Statements, raises: bool) -> _Body:
    variables = outer.plan.assigned_by(step.ref)
    names = [outer.frame.name(v) for v in variables if v in outer.live.read]
    lines = _call(step, outer.frame, "".join(f"{name} = " for name in names), raises)
    outer.assign(variables, not step.ref.may_be_undefined)
    assigned = write_set(step, outer.frame)
    return assigned._replace(lines=[*lines, *assigned.lines])


def write_set(step: Step, frame: Frame) -> _Body:
    module = frame.unit.module
    holder = Vars(frame.unit.spec.vars)
    frame.defined = frame.defined.assigned(
        StepValue(step.ref), not step.ref.may_be_null
    )
    before = module.library.fallible_calls
    lines = assignments(step, frame)
    types = (holder.type.fields[name].type for name in step.assignments)
    if module.library.fallible_calls == before and not any(map(has_bounds, types)):
        return _Body(lines, fails_late=False)
    opening = f"run.assigning({frame.unit.steps[step.ref]}, {frame.name(holder)})"
    return _Body([f"with {opening}:", *indented(lines)], fails_late=True)


def _try(step: Step, body: _Body, outer: Statements) -> list[str]:
    frame = outer.frame
    may_have_a_value = body.fails_late or outer.in_loop or frame.holder
    cleared = [
        variable
        for variable in outer.plan.assigned_by(step.ref)
        if variable in outer.live.unsure
        and (may_have_a_value or isinstance(variable, Previous))
    ]
    outer.cleared.update(cleared)
    handler = ["run.handled(error)"]
    if cleared:
        handler.append(" = ".join([*map(frame.name, cleared), "None"]))
    failure = frame.unit.module.library.name("StepFailed")
    return [
        "try:",
        *indented(body.lines),
        f"except {failure} as error:",
        *indented(handler),
    ]

"""Writes a value that is put together from the variables of several steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from flowc.codegen.classes import is_uniform
from flowc.codegen.code import Code, call, dict_of, literal, quoted, ternary
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.plan import Plan
from flowc.ir.expressions import Previous, Task, Variable
from flowc.ir.imports import is_plain_name
from flowc.ir.operations import value_of
from flowc.ir.step_ref import StepRef
from flowc.ir.types import ByName


class Entry(NamedTuple):
    name: str
    value: Code
    may_be_none: bool
    """If so, it is then left out."""
    arrived: Code | None
    """What else must hold for it to be there."""

    @property
    def is_sure(self) -> bool:
        return not (self.may_be_none or self.arrived)


def entries(
    type_: ByName, steps: Sequence[StepRef], frame: Frame, stale: Sequence[StepRef] = ()
) -> list[Entry]:
    found = []
    doubted = set(stale)
    for step in steps:
        value = value_of(step)
        if step.name not in type_.optional:
            code = ExpressionWriter(frame).value(value)
            found.append(Entry(step.name, code, False, None))
            continue
        came = call("run.came_from", frame.unit.step(step)) if step in doubted else None
        code = Code(frame.name(value))
        found.append(Entry(step.name, code, value not in frame.defined, came))
    return found


def as_dict(found: list[Entry], frame: Frame) -> Code:
    none = Code("None")
    code = dict_of(
        {
            one.name: (
                ternary(one.value, one.arrived, none) if one.arrived else one.value
            )
            for one in found
        }
    )
    if all(one.is_sure for one in found):
        return code
    return frame.unit.module.library.call("without_none", code)


def by_name(
    type_: ByName, found: list[Entry], variable: Variable, frame: Frame
) -> tuple[list[str], Code]:
    """Any statements that must first fill the variable, and then the value."""
    if is_uniform(type_):
        return [], as_dict(found, frame)
    module = frame.unit.module
    kind = module.classes.annotation(type_)
    sure = {one.name: one.value for one in found if one.is_sure}
    if all(map(is_plain_name, sure)):
        code = call(kind, keywords=sure)
    else:
        code = call(kind, dict_of(sure))
    if len(sure) == len(found):
        return [], code
    name = frame.name(variable)
    lines = [f"{name} = {code.source}"]
    for one in (one for one in found if not one.is_sure):
        tests = [one.arrived.source] if one.arrived else []
        if one.may_be_none:
            tests.append(f"{one.value.source} is not None")
        lines.append(f"if {' and '.join(tests)}:")
        lines.append(f"    {name}[{quoted(one.name)}] = {one.value.source}")
    if any(one.is_sure for one in found[len(sure) :]):
        order = literal([one.name for one in found])
        ordered = module.library.call("in_order", Code(name), order)
        lines.append(f"{name} = {ordered.source}")
    return lines, Code(name)


def last_of(previous: Previous, plan: Plan, frame: Frame) -> Code:
    """`previous`, where the steps before it stand in several functions."""
    sources = plan.sources(previous.at)
    pairs = ", ".join(
        f"{frame.unit.step(step).source}: {frame.name(value_of(step))}"
        for step in sources
        if not step.is_start
    )
    is_first = any(step.is_start for step in sources)
    task = {"otherwise": Code(frame.name(Task()))} if is_first else {}
    return call("run.last_of", Code(f"{{{pairs}}}"), keywords=task)


def assign_previous(previous: Previous, plan: Plan, frame: Frame) -> list[str]:
    frame.assign(previous)
    if previous.is_join:
        type_ = previous.type
        assert isinstance(type_, ByName)
        sources = plan.sources(previous.at)
        stale = [step for step in sources if plan.may_be_stale(step, previous.at)]
        found = entries(type_, sources, frame, stale)
        lines, code = by_name(type_, found, previous, frame)
        if lines:
            return lines
    else:
        code = last_of(previous, plan, frame)
    annotation = frame.annotation(previous, plan.may_be_none(previous))
    return [f"{frame.name(previous)}: {annotation} = {code.source}"]

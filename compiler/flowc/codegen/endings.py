"""Writes how a flow returns its result."""

from __future__ import annotations

from flowc.codegen.classes import is_uniform
from flowc.codegen.code import Code, call
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.functions import extract, names_read
from flowc.codegen.liveness import Liveness
from flowc.codegen.plan import Plan
from flowc.codegen.step_values import (
    as_dict,
    assign_previous,
    by_name,
    entries,
    last_of,
)
from flowc.codegen.structure.blocks import Jump
from flowc.ir.expressions import Expr, Previous, Result
from flowc.ir.imports import Import
from flowc.ir.operations import value_of
from flowc.ir.types import ByName, union


class Endings:
    def __init__(self, frame: Frame, plan: Plan, live: Liveness) -> None:
        self._frame = frame
        self._plan = plan
        self._live = live
        self._shared: Code | None = None

    def write(self, jump: Jump) -> list[str]:
        if not self._plan.shares_ending:
            return self._lines(jump, self._frame)
        self._shared = self._shared or self._function(jump)
        return [f"return {self._shared.source}"]

    def _function(self, jump: Jump) -> Code:
        plan = self._plan
        frame = self._frame
        fetched = self._live.fetches.get(jump)
        read = plan.result(None, frame.defined)
        read += map(value_of, plan.sources(fetched.at) if fetched else ())
        name, arguments = extract(
            frame,
            "output",
            [name for name in names_read(read, frame) if name != fetched],
            frame.unit.module.classes.annotation(plan.graph.result),
            lambda inner: self._lines(jump, inner),
            takes_run=fetched is not None,
        )
        return call(name, *arguments)

    def _lines(self, jump: Jump, frame: Frame) -> list[str]:
        plan = self._plan
        fetched = self._live.fetches.get(jump)
        if plan.spec.output_from:
            type_ = plan.graph.result
            assert isinstance(type_, ByName)
            found = entries(type_, plan.output_steps, frame)
            lines, code = by_name(type_, found, Result(type_), frame)
            return [*lines, f"return {code.source}"]
        if plan.aggregates(frame.defined):
            return self._aggregate(frame)
        if fetched and plan.returns_last:
            return [f"return {last_of(fetched, plan, frame).source}"]
        (result,) = plan.result(
            None if plan.shares_ending else jump.source, frame.defined
        )
        lines = assign_previous(fetched, plan, frame) if fetched else []
        return [*lines, f"return {ExpressionWriter(frame).value(result).source}"]

    def _aggregate(self, frame: Frame) -> list[str]:
        plan, unit = self._plan, frame.unit
        strategy = plan.graph.aggregation
        steps = plan.sources(plan.spec.end)
        type_ = plan.graph.last.type
        assert isinstance(type_, ByName)
        found = entries(type_, steps, frame)
        lines = list[str]()
        if strategy == "Collect":
            lines, code = by_name(type_, found, Result(type_), frame)
        else:
            code = as_dict(found, frame)
        if all(step.may_be_undefined or step.has_error_route for step in steps):
            code = call("run.at_least_one", code)
            lines += [code.source] if lines else []
        if lines:
            returned = ExpressionWriter(frame).value(plan.output or Result(type_))
            return [*lines, f"return {returned.source}"]
        if isinstance(strategy, Import):
            code = call("await run.aggregate", unit.step(strategy), code)
        elif strategy == "Vote":
            if not is_uniform(type_):
                # mypy would widen answers of several types to `object`.
                name = frame.name(Previous(plan.spec.end, type_, is_join=True))
                any_answer = unit.module.classes.annotation(
                    union(type_.entries.values())
                )
                lines = [f"{name}: dict[str, {any_answer}] = {code.source}"]
                code = Code(name)
            code = call("run.vote", code)
        elif strategy == "Merge":
            code = unit.module.library.call("merge", code)
        return [*lines, *return_result(frame, code, plan.output)]


def return_result(frame: Frame, code: Code, output: Expr | None) -> list[str]:
    """Returns what a team or an aggregation gives, or the root `output` made from it."""
    if output is None:
        return [f"return {code.source}"]
    returned = f"return {ExpressionWriter(frame).value(output).source}"
    for name in names_read([output], frame):
        if isinstance(name, Result):
            target = f"{frame.name(name)}: {frame.annotation(name, False)}"
            return [f"{target} = {code.source}", returned]
    return [code.source, returned]

"""Runs one case, and compares the run with what the case expects."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flowc.diagnostics import Problems
from flowc.project.evaluation import Undefined, known_of_steps, with_python_scalars
from flowc.project.loading import Loaded
from flowc.project.visits import Trace
from flowc.testing.cases import Answer, Case, Failure
from flowc.testing.display import as_yaml, brief, side_by_side
from flowc.testing.order import closest_order, listed_visits
from flowc.testing.script import RUN_ID, Script
from flowc.testing.values import typed_value
from flowc_runtime.core.errors import FlowError
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.files import with_references
from flowc_runtime.definitions.validation import validate
from flowc_runtime.definitions.values import plain
from flowc_runtime.flow.execute import execute
from flowc_runtime.live import Connections


@dataclass
class CaseResult:
    failures: list[Failure]
    trace: Trace = field(default_factory=Trace)
    steps: list[str] = field(default_factory=list)
    unused: list[Answer] = field(default_factory=list)


@dataclass
class _Ending:
    status: str
    output: Any = None
    error: str = ""
    vars: Any = None


def run_case(case: Case, loaded: Loaded) -> CaseResult:
    if case.misfits:
        return CaseResult(case.misfits)
    inputs = validate(loaded.workflow.inputs, case.inputs)
    script, ending = asyncio.run(_run(case, loaded, inputs))
    steps = case.expect.get("steps")
    names = [name.text for name in steps.items] if steps else []
    ran = closest_order(listed_visits(script.trace, names, script.filled_in), names)
    result = CaseResult(script.failures[:1], script.trace, ran, script.unused)
    failures = result.failures
    if not failures:
        failures += _ending_failures(case, ending)
    # Once a run has gone astray, what follows from that is not reported.
    went_astray = bool(failures)
    if steps and ran != names:
        failures.append(
            Failure(steps.span, "the steps differ", side_by_side(names, ran))
        )
    if not went_astray:
        failures += _output_failures(case, loaded, ending)
        failures += _false_assertions(
            case, _known(case, loaded, inputs, script, ending)
        )
        failures += _unused(script.unused)
    return result


async def _run(case: Case, loaded: Loaded, inputs: Any) -> tuple[Script, _Ending]:
    async with Connections() as connections:
        script = Script(case, loaded, connections)
        shared = RunState(
            RUN_ID,
            script,
            script.on_event,
            bound=script.bound,
            scheduler=script.scheduler,
        )
        try:
            result = await execute(loaded.workflow, inputs, case.task, shared)
        except FlowError as error:
            status = script.trace.events[-1].data["status"]
            return script, _Ending(status, error=str(error), vars=plain(shared.vars))
        return script, _Ending(
            result.status, plain(result.output), vars=plain(shared.vars)
        )


def _ending_failures(case: Case, ending: _Ending) -> Iterator[Failure]:
    if ending.status != case.status:
        status = case.expect.get("status") or case.expect.get("error")
        actual = [ending.status, *ending.error.splitlines()]
        details = side_by_side([case.status], actual)
        yield Failure(
            status.span if status else case.span, "the status differs", details
        )
    elif (error := case.expect.get("error")) and error.text not in ending.error:
        details = side_by_side(error.text.splitlines(), ending.error.splitlines())
        yield Failure(error.span, "the error does not hold this text", details)


def _output_failures(case: Case, loaded: Loaded, ending: _Ending) -> Iterator[Failure]:
    if node := case.expect.get("output"):
        expected = with_references(typed_value(node, loaded.spec.result, Problems()))
        both = (
            with_python_scalars(d, loaded.spec.result)
            for d in (expected, ending.output)
        )
        if not _equal(*both):
            sides = (as_yaml(_like(expected, ending.output)), as_yaml(ending.output))
            details = side_by_side(*(side.splitlines() for side in sides))
            yield Failure(node.span, "the output differs", details)


def _equal(one: Any, other: Any) -> bool:
    """As `==`, but `true` is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _like(data: Any, model: Any) -> Any:
    """With its keys in the model's order, so that only real differences show."""
    if not (isinstance(data, dict) and isinstance(model, dict)):
        return data
    return {k: _like(data[k], model.get(k)) for k in model | data if k in data}


def _known(
    case: Case, loaded: Loaded, inputs: Any, script: Script, ending: _Ending
) -> dict[str, Any]:
    if not case.assertions:
        return {}
    task = loaded.workflow.task if case.task is None else case.task
    known = {"output": ending.output, "inputs": plain(inputs), "vars": ending.vars}
    # With no step started, it may be the task's own template that failed.
    if script.trace.top:
        known["task"] = task(inputs) if callable(task) else task
    visits = listed_visits(script.trace, (), script.filled_in)
    return known | known_of_steps(loaded.spec, script.trace, visits)


def _false_assertions(case: Case, known: dict[str, Any]) -> Iterator[Failure]:
    for assertion in case.assertions:
        try:
            if assertion.holds(known):
                continue
            message = "this is false"
        except Undefined:
            message = "this has no value"
        details = tuple(
            f"{name} is {'undefined' if value is None else brief(value)}"
            for name, value in assertion.operands(known)
        )
        yield Failure(assertion.node.span, f"{message}: {assertion.node.text}", details)


def _unused(answers: list[Answer]) -> Iterator[Failure]:
    counts = Counter(answer.step for answer in answers)
    for answer in answers:
        if count := counts.pop(answer.step, 0):
            these = f"{count} answers were" if count > 1 else "this answer was"
            yield Failure(answer.span, f"{these} never used by {answer.step}")

"""Runs a workflow's flow against any effects, from the first event to the last."""

from __future__ import annotations

import asyncio
import traceback
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from pydantic import ValidationError

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.effects import Timer
from flowc_runtime.core.errors import (
    DeadEnd,
    DemoStopped,
    FlowError,
    LimitReached,
    RunFailed,
    StepFailed,
    Waiting,
    no_task,
)
from flowc_runtime.core.keys import Place
from flowc_runtime.core.limits import Meter, OverLimit
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import RunState, StepContext
from flowc_runtime.core.tasks import within
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import Record, plain
from flowc_runtime.flow.run import Run

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


@dataclass(frozen=True)
class Result(Generic[Out]):
    status: Literal["completed", "incomplete"]
    output: Out
    usage: Usage
    run_id: str
    warnings: list[str] = field(default_factory=list)
    """What the run lost or recovered from, and why it is `incomplete` if it is."""


async def execute(
    workflow: WorkflowDefinition[In, Out], inputs: In, task: str | None, state: RunState
) -> Result[Out]:
    meter = Meter(workflow.limits, state.effects)

    def end(status: events.Status, output: object, error: str | None = None) -> None:
        state.emit(
            events.RunCompleted(
                state.run_id, status, output, meter.usage, error, (*state.warnings,)
            )
        )

    state.emit(events.RunStarted(state.run_id, workflow.name, state.demo))
    try:
        output = await _flow(workflow, inputs, task, state, Place(), meter)
    except FlowError as error:
        error.run_id, error.usage = state.run_id, meter.usage
        end("waiting" if isinstance(error, Waiting) else "failed", None, str(error))
        raise
    except asyncio.CancelledError:
        end("cancelled", None)
        raise
    status: Literal["completed", "incomplete"]
    status = "incomplete" if state.incomplete else "completed"
    end(status, plain(output))
    return Result(status, output, meter.usage, state.run_id, [*state.warnings])


async def run_inner(
    context: StepContext,
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    task: str | None,
) -> Out:
    """Runs a sub-workflow. A dead end, or a limit of its own, fails just its step."""
    workflow, meter = workflow.under(context.budget), Meter(
        workflow.limits, context.meter
    )
    try:
        return await _flow(workflow, inputs, task, context.state, context.place, meter)
    except RunFailed as error:
        is_own_limit = isinstance(error, OverLimit) and error.meter is meter
        if is_own_limit or isinstance(error, DeadEnd):
            raise context.failure(str(error), *error.blamed) from None
        raise


async def _flow(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    task: str | None,
    state: RunState,
    place: Place,
    meter: Meter,
) -> Out:
    async def work() -> Out:
        outer = branch.current.set(branch.BranchContext())
        try:
            runner = Runner(
                workflow, _task(workflow, inputs, task), state, place, meter
            )
            output = await workflow.flow(Run(runner), inputs)
            runner.report_routes("$end")
            return output
        except (LookupError, ArithmeticError, ValidationError, InvalidAnswer) as error:
            raise _expression_failure(workflow, error) from error
        finally:
            branch.current.reset(outer)

    try:
        if (seconds := workflow.limits.timeout_seconds) is None:
            return await work()
        timer = Timer(f"{place.key}:deadline", place.path, seconds, place.key)
        message = f"the run timed out after timeoutSeconds ({seconds:g})"
        late: LimitReached = OverLimit(meter, message, (timer.key,))
        return await within(state.effects, timer, work, lambda: late)
    except (DemoStopped, RunFailed) as stop:
        if not state.demo or isinstance(stop, LimitReached | StepFailed):
            raise
        from flowc_runtime.demo import sample

        state.emit(events.Notice(f"The demo stops here, with a sample result: {stop}"))
        result: Out = sample(workflow.output, f"result of {workflow.name}")
        return result


def _task(workflow: WorkflowDefinition[In, Out], inputs: In, given: str | None) -> str:
    if given is not None:
        return given
    if workflow.task is None:
        raise no_task(workflow.name)
    return workflow.task if isinstance(workflow.task, str) else workflow.task(inputs)


def _expression_failure(
    workflow: WorkflowDefinition[In, Out], error: Exception
) -> DeadEnd:
    """An index out of range or a division by zero, which no type rules out."""
    module = workflow.flow.__code__.co_filename
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if f.filename == module
    ]
    cause = f"no key {error}" if isinstance(error, KeyError) else str(error)
    line = frames[-1].line or "" if frames else ""
    return DeadEnd(f"an expression in {workflow.name} failed ({cause}): {line[:200]}")

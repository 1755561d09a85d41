"""Runs a workflow's flow against any effects, from the first event to the last."""

from __future__ import annotations

import asyncio
import traceback
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, cast

from pydantic import ValidationError

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.early_ends import EarlyEnds
from flowc_runtime.core.effects import Timer
from flowc_runtime.core.errors import (
    DeadEnd,
    FlowError,
    LimitReached,
    OutcomeUnknown,
    RunFailed,
    Waiting,
    no_task,
)
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.limits import Meter, OverLimit, RunMeter, SubworkflowMeter
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import RunState, StepContext
from flowc_runtime.core.tasks import within
from flowc_runtime.definitions.files import contents_in_use
from flowc_runtime.definitions.precision import exact_decimals
from flowc_runtime.definitions.steps import Fail, Return
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import Record, plain
from flowc_runtime.flow.chat_turn import ChatTurn
from flowc_runtime.flow.endings import EarlyReturn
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
    with contents_in_use().in_use():
        return await _execute(workflow, inputs, task, state)


async def _execute(
    workflow: WorkflowDefinition[In, Out], inputs: In, task: str | None, state: RunState
) -> Result[Out]:
    if any(isinstance(step, Return | Fail) for _, step, _ in workflow.walk()):
        ends = EarlyEnds(state.effects, state.scheduler, state.journal)
        state.effects = state.early_ends = ends
    meter = RunMeter(workflow.limits, state.journal, state.effects)

    def end(status: events.Status, output: object, error: str | None = None) -> None:
        state.emit(
            events.RunCompleted(
                state.run_id, status, output, meter.usage, error, (*state.warnings,)
            )
        )

    state.emit(events.RunStarted(state.run_id, workflow.name, False))
    if workflow.limits.max_cost_usd and meter.usage.cost_usd is None:
        state.warn("limits.maxCostUsd leaves out earlier replies of unknown price")
    try:
        output = await state.scheduler.run(_whole(workflow, inputs, task, state, meter))
    except FlowError as error:
        error.run_id, error.usage = state.run_id, meter.usage
        end("waiting" if isinstance(error, Waiting) else "failed", None, str(error))
        raise
    except asyncio.CancelledError:
        end("cancelled", None)
        raise
    end(state.status, plain(output))
    return Result(state.status, output, meter.usage, state.run_id, [*state.warnings])


async def _whole(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    task: str | None,
    state: RunState,
    meter: Meter,
) -> Out:
    try:
        with exact_decimals():
            return await _flow(workflow, inputs, task, state, StepKey(), (), meter)
    except Waiting as waiting:
        if waiting.in_doubt:
            raise OutcomeUnknown(*waiting.in_doubt) from None
        raise


async def run_inner(
    context: StepContext,
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    task: str | None,
    path: tuple[str, ...],
) -> Out:
    """Runs a sub-workflow. A dead end, or a limit of its own, fails just its step."""
    workflow, journal = workflow.under(context.budget), context.state.journal
    meter = SubworkflowMeter(workflow.limits, journal, context.meter, context.key)
    try:
        return await _flow(
            workflow, inputs, task, context.state, context.key, path, meter
        )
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
    key: StepKey,
    path: tuple[str, ...],
    meter: Meter,
) -> Out:
    async def work() -> Out:
        outer = branch.current.set(branch.BranchContext())
        try:
            task_text = _task(workflow, inputs, task)
            made_from = inputs if task is None else None
            runner = Runner(workflow, task_text, state, key, meter, made_from)
            runner.path = path
            run = Run(runner)
            if state.past and not key.visits:
                run.chat = ChatTurn(state.past, runner, run.memories)
                state.turn_changes = run.chat.changes
            output = await workflow.flow(run, inputs)
            runner.report_routes("$end")
            return output
        except EarlyReturn as early:
            return cast(Out, early.result)
        except (LookupError, ArithmeticError, ValidationError, InvalidAnswer) as error:
            raise _expression_failure(workflow, error) from error
        finally:
            branch.current.reset(outer)

    try:
        if (seconds := workflow.limits.timeout_seconds) is None:
            return await work()
        timed = Identity(workflow.digest, digest_of(inputs, task), state.model or "")
        timer = Timer.over(key, "deadline", seconds, timed)
        message = f"the run timed out after timeoutSeconds ({seconds:g})"
        late: LimitReached = OverLimit(meter, message, (timer.key,))
        return await within(state.effects, timer, work, lambda: late)
    except RunFailed as error:
        if state.recover is None:
            raise
        result: Out = state.recover(workflow, error)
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

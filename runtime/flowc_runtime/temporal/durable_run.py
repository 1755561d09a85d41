"""The one Temporal workflow, which runs whichever flow its task queue stands for."""

from __future__ import annotations

import asyncio
import json
import logging
from dataclasses import replace

from pydantic import ValidationError
from temporalio import workflow
from temporalio.exceptions import ApplicationError

from flowc_runtime import events, tracing
from flowc_runtime.core.errors import FlowError, OutcomeUnknown, SetupError
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.validation import explain
from flowc_runtime.definitions.values import plain
from flowc_runtime.flow.execute import execute
from flowc_runtime.temporal import wire
from flowc_runtime.temporal.door import TemporalEffects
from flowc_runtime.temporal.hosting import HOSTED

_ERROR_CHARACTERS = 10_000
_TAIL_CHARACTERS = 100_000

log = logging.getLogger("flowc.worker")


@workflow.defn(name=wire.WORKFLOW_TYPE, sandboxed=False)
class DurableRun:
    @workflow.init
    def __init__(self, start: wire.Start) -> None:
        hosted = HOSTED[workflow.info().task_queue]
        self._setup, self._secrets = hosted.setup, hosted.setup.secrets
        self._pieces: list[str] = []
        self._usage = Usage()
        self._spans = None
        if tracing.is_on():
            from flowc_runtime.tracing.spans import Spans

            self._spans = Spans(
                self._setup,
                clock=workflow.time_ns,
                is_replaying=workflow.unsafe.is_replaying,
                seed=workflow.info().run_id,
            )
        self._emit = self._secrets.masking(self._hear)
        self._effects = TemporalEffects(hosted, start, self._emit)

    @workflow.run
    async def run(self, start: wire.Start) -> wire.Ending:
        numbering = asyncio.create_task(self._effects.asking.give_ids())
        try:
            ending = await self._execute(start)
        except Exception as error:  # noqa: BLE001 - Temporal would retry it for ever
            ending = self._failure(error)
        finally:
            numbering.cancel()
        if reason := wire.oversize(ending, "the run's result"):
            ending = self._failure(FlowError(reason))
        with_log = replace(ending, log=self._tail())
        ending = ending if wire.oversize(with_log, "") else with_log
        if ending.status == "failed":
            raise ApplicationError(ending.error, ending, non_retryable=True)
        return ending

    @workflow.signal(name=wire.ANSWER_SIGNAL)
    def answer(self, answer: wire.Answer) -> None:
        self._effects.asking.answer(answer)

    @workflow.query(name=wire.PROGRESS_QUERY)
    def progress(self, first: int) -> wire.Progress:
        end, room = first, wire.PAGE_CHARACTERS
        while end < len(self._pieces) and (room := room - len(self._pieces[end])) >= 0:
            end += 1
        page = wire.Page(first, self._pieces[first:end], end < len(self._pieces))
        asking = self._effects.asking
        return wire.Progress(page, asking.questions, asking.at_rest)

    @workflow.query(name=wire.EFFECT_QUERY)
    def effect(self, ticket: str, offset: int) -> str | None:
        """None once the run has given the effect up."""
        text = self._effects.large.get(ticket)
        return text and text[offset : offset + wire.PAGE_CHARACTERS]

    async def _execute(self, start: wire.Start) -> wire.Ending:
        flow, reveal = self._setup.workflow, self._secrets.reveal
        try:
            inputs = flow.inputs.model_validate_json(json.dumps(reveal(start.inputs)))
        except ValidationError as error:
            raise SetupError(f"the inputs are not valid: {explain(error)}") from None
        run_id = workflow.info().workflow_id
        state = RunState(run_id, self._effects, self._emit, reveal(start.model))
        result = await execute(flow, inputs, reveal(start.task), state)
        output = self._secrets.hide(plain(result.output))
        return wire.Ending(result.status, output, result.usage)

    def _failure(self, error: Exception) -> wire.Ending:
        known = isinstance(error, FlowError)
        message = str(error) if known else f"the workflow's code raised {error!r}"
        return wire.Ending(
            "failed",
            usage=self._usage,
            error=self._secrets.mask(message)[:_ERROR_CHARACTERS],
            blamed=getattr(error, "blamed", ()),
            refused=isinstance(error, SetupError),
            interrupted=error.steps if isinstance(error, OutcomeUnknown) else (),
        )

    def _hear(self, event: events.Event) -> None:
        if self._spans:
            self._spans(event)
        if isinstance(event, events.RunCompleted):
            self._usage = event.usage
            if not workflow.unsafe.is_replaying():
                log.info(
                    "%s: run %s %s",
                    self._setup.workflow.name,
                    event.run_id,
                    event.status,
                )
        elif not isinstance(event, events.RunStarted):
            line, size = f"{json.dumps(event.as_json())}\n", _TAIL_CHARACTERS
            self._pieces += (line[at : at + size] for at in range(0, len(line), size))

    def _tail(self) -> wire.Page:
        first, room = len(self._pieces), _TAIL_CHARACTERS
        while first and (room := room - len(self._pieces[first - 1])) >= 0:
            first -= 1
        return wire.Page(first, self._pieces[first:], more=False)

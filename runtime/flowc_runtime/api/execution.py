"""One stretch of a run in this process: its layers of effects, and how it ends."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, TypeVar

from flowc_runtime import events, tracing
from flowc_runtime.api.options import Options
from flowc_runtime.core.effects import Ask, Effects
from flowc_runtime.core.errors import FlowError, StepFailed, Waiting, no_task
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.values import Record
from flowc_runtime.demo import DemoEffects
from flowc_runtime.durable.redo import steps_to_redo
from flowc_runtime.flow.execute import Result, execute
from flowc_runtime.human.answers import Pending, PresetAnswers
from flowc_runtime.human.handler import HumanInput
from flowc_runtime.live import Connections, LiveEffects, Setup

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition
    from flowc_runtime.durable.store import RunInfo
    from flowc_runtime.durable.store.database import Database
    from flowc_runtime.durable.store.recorder import Recorder

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


class Execution(Generic[In, Out]):
    def __init__(
        self,
        workflow: WorkflowDefinition[In, Out],
        inputs: In,
        run_id: str,
        options: Options,
        earlier: RunInfo | None = None,
    ) -> None:
        """Raises a `SetupError` for all that can be known before anything runs."""
        self._workflow, self._inputs, self._run_id = workflow, inputs, run_id
        self._options, self.demo = options, options.get("demo", False)
        self._task, self._model = options.get("task"), options.get("model")
        self._bind = options.get("bind") or {}
        if self._task is None and workflow.task is None:
            if not self.demo:
                raise no_task(workflow.name)
            self._task = "[demo] task"
        shown = (earlier.questions, earlier.numbered) if earlier else ()
        self._sheet = PresetAnswers(workflow, options.get("answers") or {}, *shown)
        self._redo = steps_to_redo(workflow, options)
        self._setup = (
            Setup.offline(workflow)
            if self.demo
            else Setup.check(workflow, model=self._model, bind=self._bind)
        )
        self._listeners = self._first_listeners()
        self._masked = self._setup.secrets.masking(self._tell)

    def _first_listeners(self) -> list[events.Listener]:
        """Who hears the run's events. The store joins them when there is one."""
        listener = self._options.get("on_event")
        listeners = [listener] if listener else []
        if tracing.is_on():
            from flowc_runtime.tracing.spans import Spans

            listeners.append(Spans(self._setup))
        return listeners

    async def run(self) -> Result[Out]:
        async with AsyncExitStack() as stack:
            people = await self._people(stack)
            return await self._execute(people, people, None)

    async def record(self, database: Database, info: RunInfo) -> Result[Out]:
        from flowc_runtime.durable.store.recorder import Recorder

        given = self._inputs.model_dump(mode="json", exclude_unset=True)
        info = replace(
            info,
            inputs=given,
            task=self._task,
            model=self._model,
            bound=tuple(self._bind),
        )
        async with AsyncExitStack() as stack:
            people = await self._people(stack)
            recorder = Recorder(
                people,
                database,
                info,
                secrets=self._setup.secrets,
                emit=self._emit,
                redo=self._redo,
                models=self._setup.models,
            )
            stack.enter_context(closing(recorder))
            self._listeners.insert(0, recorder.hear)
            return await self._execute(recorder, people, recorder)

    async def _people(self, stack: AsyncExitStack) -> HumanInput:
        connections = self._options.get("connections")
        effects: Effects = LiveEffects(
            self._setup,
            connections or await stack.enter_async_context(Connections()),
            run_id=self._run_id,
            emit=self._emit,
            deltas=self._options.get("deltas", False),
        )
        if self.demo:
            effects = DemoEffects(self._workflow, effects)
        return HumanInput(
            effects, self._sheet, self._options.get("ask"), demo=self.demo
        )

    async def _execute(
        self, effects: Effects, people: HumanInput, recorder: Recorder | None
    ) -> Result[Out]:
        last: list[events.RunCompleted] = []

        def emit(event: events.Event) -> None:
            # It is the last event, so it waits for what `_end` has to say.
            if isinstance(event, events.RunCompleted):
                last.append(event)
            else:
                self._emit(event)

        bound = () if self.demo else set(self._bind)
        state = RunState(self._run_id, effects, emit, self._model, bound, self.demo)
        try:
            result = await execute(self._workflow, self._inputs, self._task, state)
        except (Exception, asyncio.CancelledError) as error:
            questions = self._open_questions(people, error)
            if last:
                self._end(last[0], recorder, questions, error)
            if isinstance(error, Waiting):
                error.questions = tuple(
                    self._as_shown(people.unanswered[q.key], q) for q in questions
                )
            self._mask(error)
            raise
        self._end(last[0], recorder, (), None)
        return replace(
            result, warnings=[*map(self._setup.secrets.mask, result.warnings)]
        )

    def _end(
        self,
        last: events.RunCompleted,
        recorder: Recorder | None,
        questions: tuple[Pending, ...],
        error: BaseException | None,
    ) -> None:
        if last.status not in ("failed", "cancelled"):
            for message in self._sheet.unused():
                self._emit(events.Notice(message))
        if recorder:
            self._listeners.remove(recorder.hear)
            self._setup.secrets.masking(recorder.hear)(last)
            try:
                recorder.update(
                    recorder.blamed_for(error),
                    status=last.status,
                    usage=last.usage,
                    output=last.output,
                    error=last.error,
                    questions=questions,
                    numbered=dict(self._sheet.numbered),
                )
            except FlowError as fault:
                if str(fault) != last.error:
                    self._emit(events.Notice(f"The run's end was not saved: {fault}"))
        self._emit(last)

    def _open_questions(
        self, people: HumanInput, error: BaseException
    ) -> tuple[Pending, ...]:
        if isinstance(error, Waiting):
            return self._sheet.number(error.questions)
        # What was printed earlier is still what an answer will be meant for.
        earlier = [q for q in self._sheet.shown if q.key not in people.answered]
        return tuple(earlier) or self._sheet.number(people.unanswered.values())

    def _as_shown(self, ask: Ask, pending: Pending) -> Ask:
        return replace(ask, id=pending.id, text=self._setup.secrets.mask(ask.text))

    def _mask(self, error: BaseException) -> None:
        """Also down the chain of causes, which a traceback would print."""
        mask = self._setup.secrets.mask
        if isinstance(error, FlowError):
            error.args = tuple(mask(str(part)) for part in error.args)
        if isinstance(error, StepFailed):
            error.reason = mask(error.reason)
        cause, seen = error.__cause__ or error.__context__, set[int]()
        while cause and id(cause) not in seen:
            if mask(said := f"{cause} {cause!r}") != said:
                error.__cause__ = error.__context__ = None
                return
            seen.add(id(cause))
            cause = cause.__cause__ or cause.__context__

    def _emit(self, event: events.Event) -> None:
        if self._listeners:
            self._masked(event)

    def _tell(self, event: events.Event) -> None:
        for listener in self._listeners:
            listener(event)

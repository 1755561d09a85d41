"""One attempt at a run in this process: its effect handlers, and how it ends."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Collection
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

from flowc_runtime import demo, events, tracing
from flowc_runtime.api import failures
from flowc_runtime.api.host import Host
from flowc_runtime.api.limits import limits_set
from flowc_runtime.api.options import Options
from flowc_runtime.api.own_variables import checks_of
from flowc_runtime.api.past import added_by, as_turn, values_so_far, with_secrets
from flowc_runtime.core.early_ends import EarlyEnds
from flowc_runtime.core.effects import Effects
from flowc_runtime.core.errors import (
    FlowError,
    OutcomeUnknown,
    Waiting,
    no_task,
)
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.past import Json, Past
from flowc_runtime.core.scheduler import Scheduler
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.files import FileContents
from flowc_runtime.definitions.steps import Function
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.live_replay import LiveReplayer
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.questions import number_questions
from flowc_runtime.durable.recorder import Recorder
from flowc_runtime.durable.replay import Replayer
from flowc_runtime.durable.storage import RunStorage
from flowc_runtime.durable.stored_replay import StoredReplayer
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.flow.execute import Result, execute
from flowc_runtime.human.answers import Pending, PresetAnswers
from flowc_runtime.human.handler import HumanInput
from flowc_runtime.live import (
    Connections,
    LiveEffects,
    Setup,
    checked_setup,
)
from flowc_runtime.live.attached_inputs import check_attached_inputs
from flowc_runtime.live.handler import Fault
from flowc_runtime.live.plugin_state import PluginState

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


@dataclass
class StartingPoint:
    """All but `preset` is empty for a new run."""

    preset: PresetAnswers
    records: Records
    numbered: Counter[str] = field(default_factory=Counter)
    redo: Collection[str] = ()
    only_replays: bool = False
    """While a function is in doubt nothing starts, only to be cut off in turn."""
    files: FileContents = field(default_factory=FileContents)


def check_setup(workflow: WorkflowDefinition[In, Out], options: Options) -> Setup:
    """Raises a `SetupError` for all that can be known before anything runs."""
    variables = Snapshot.of(options.get("env"))
    if options.get("demo"):
        return Setup.offline(workflow, None, variables)
    if options.get("task") is None and workflow.task is None:
        raise no_task(workflow.name)
    return checked_setup(
        workflow,
        model=options.get("model"),
        bind=options.get("bind"),
        variables=variables,
        deps=options.get("deps"),
    )


class Execution(Generic[In, Out]):
    def __init__(
        self,
        workflow: WorkflowDefinition[In, Out],
        inputs: In,
        run_id: str,
        options: Options,
        setup: Setup,
        start: StartingPoint | None = None,
        past: Past | None = None,
    ) -> None:
        self._workflow, self._inputs, self._run_id = workflow, inputs, run_id
        self._options, self._setup = options, setup
        if not options.get("demo"):
            check_attached_inputs(setup, inputs)
        self._start = start or StartingPoint(
            PresetAnswers(workflow, options.get("answers") or {}),
            Records((), setup.models),
        )
        self._records, self._scheduler = self._start.records, Scheduler()
        self._recorder: Recorder | None = None
        self._last: events.RunCompleted | None = None
        self._past = past
        self._plugins = PluginState(setup.plugin_instances)
        self._faults: dict[StepKey, Fault] = {}
        self._added: Json | None = None
        listener = options.get("on_event")
        self._caller = failures.GuardedListener(listener) if listener else None
        self._listeners: list[events.Listener] = [self._caller] if self._caller else []
        self._host: Host | None = None
        self._masked = setup.secrets.masking(self._tell)

    @property
    def run_id(self) -> str:
        return self._run_id

    @property
    def setup(self) -> Setup:
        return self._setup

    @property
    def preset(self) -> PresetAnswers:
        return self._start.preset

    async def record(
        self, storage: RunStorage, info: RunInfo, host: Host | None = None
    ) -> Result[Out]:
        """As `run`, saving all that happens."""
        self._host = host
        files = self._start.files
        if self._past and not (info.chat or info.past):
            info = as_turn(info, self._past, self._setup.secrets)
        self._recorder = recorder = Recorder(storage, info, self._setup.secrets, files)
        with files.in_use():
            inputs = self._inputs.model_dump(mode="json", exclude_unset=True)
        with closing(recorder.events):
            recorder.update(
                self._records.take_changes(),
                status="running",
                inputs=inputs,
                defaults=self._inputs.model_dump(
                    mode="json", exclude=self._inputs.model_fields_set
                ),
                task=self._options.get("task"),
                model=self._options.get("model"),
                bound=tuple(self._setup.bind),
                limits=limits_set(self._options.get("limits")),
                env=checks_of(self._run_id, Snapshot.of(self._options.get("env"))),
                digest=self._workflow.digest,
                numbered=dict(self._start.numbered),
                output=None,
                error=None,
            )
            self._listeners.insert(0, recorder.events.hear)
            return await self.run()

    async def run(self) -> Result[Out]:
        with failures.raising_for(self._caller):
            return await self._run()

    async def _run(self) -> Result[Out]:
        if tracing.is_on() and not self._host:
            from flowc_runtime.tracing.spans import Spans

            self._listeners.append(Spans(self._setup))
        async with AsyncExitStack() as stack:
            connections = self._options.get("connections")
            connections = connections or await stack.enter_async_context(Connections())
            stack.callback(connections.release, self._setup)
            state, task = self._state(connections), self._options.get("task")
            if self._options.get("demo"):
                state = demo.prepared(state, self._workflow)
                task = (
                    demo.TASK if task is None and self._workflow.task is None else task
                )
            if self._is_turn:
                self._listeners.insert(0, partial(self._save_values, state))
            try:
                with self._start.files.in_use():
                    result = await execute(self._workflow, self._inputs, task, state)
                    if self._is_turn:
                        self._added = added_by(
                            state,
                            result.output,
                            self._records,
                            self._plugins,
                            self._setup.secrets,
                        )
            except (Exception, asyncio.CancelledError) as error:
                await self._end(state, error)
                is_sure = not any(record.is_unknown for record in self._records)
                failures.add_cause(error, self._faults, is_sure)
                failures.mask(error, self._setup.secrets)
                raise
            await self._end(state, None)
        warnings = [*map(self._setup.secrets.mask, state.warnings)]
        return replace(result, status=state.status, warnings=warnings)

    @property
    def _is_turn(self) -> bool:
        return bool(self._recorder and self._past and self._past.chat)

    def _values_so_far(self, state: RunState) -> Json:
        if not self._is_turn or self._added:
            return {}
        return values_so_far(state, self._plugins, self._setup.secrets)

    def _save_values(self, state: RunState, event: events.Event) -> None:
        """They may be all that keeps the next turn from acting again, after a crash too."""
        if self._recorder and isinstance(
            event, events.StepStarted | events.ToolReturned
        ):
            values = self._values_so_far(state)
            if values != self._recorder.info.values_so_far:
                self._recorder.update((), values_so_far=values)

    def _state(self, connections: Connections) -> RunState:
        """Stacks the handlers: replay, then questions, then the world."""
        options, setup, start = self._options, self._setup, self._start
        plugins = self._plugins
        past = self._past and with_secrets(self._past, setup.secrets)
        plugins.restore(past and past.values.get("plugins") or {}, ())
        with start.files.in_use():
            self._restore(plugins)
        effects: Effects = LiveEffects(
            setup,
            connections,
            run_id=self._run_id,
            emit=self._emit,
            deltas=options.get("deltas", False),
            plugins=plugins,
            faults=self._faults,
        )
        asker = demo.answer if options.get("demo") else options.get("ask")
        late = self._host.late_answer if self._host else None
        effects = HumanInput(effects, start.preset, self._scheduler, asker, late)
        effects = self._host.around(effects) if self._host else effects
        replayer = Replayer(self._records, self._scheduler, self._emit, start.redo)
        if not start.only_replays:
            steps = (located.step for located in self._workflow.walk())
            kind = StoredReplayer if self._recorder else LiveReplayer
            replayer = kind(
                effects,
                self._records,
                self._scheduler,
                self._emit,
                start.redo,
                recorder=self._recorder,
                has_retries=any(
                    s.retries for s in steps if not isinstance(s, Function)
                ),
                mask=setup.secrets.mask,
                plugin_fields=plugins.save,
                slots=self._host,
            )
            if self._recorder:
                self._listeners.insert(0, replayer.hear)
        return RunState(
            self._run_id,
            replayer,
            self._emit_but_the_last,
            options.get("model"),
            set(setup.bind),
            price=None if options.get("demo") else setup.price_of,
            journal=replayer,
            scheduler=self._scheduler,
            past=past,
        )

    def _restore(self, plugins: PluginState) -> None:
        calls = [r for r in self._records if r.source and r.state != "dropped"]
        saved = {
            record.source: record.plugin_fields
            for record in sorted(calls, key=lambda record: record.ended)
            if record.plugin_fields is not None and not record.changed_variables
        }
        called = {record.source for record in calls}
        plugins.restore(saved, called and called & self._setup.stateful_sources())

    async def _end(self, state: RunState, error: BaseException | None) -> None:
        if self._caller:
            self._caller.stops_run = False
        try:
            if isinstance(state.journal, LiveReplayer):
                await state.journal.finish_late_calls()
        finally:
            self._conclude(state, error)
        if self._recorder:
            await self._recorder.flush()

    def _conclude(self, state: RunState, error: BaseException | None) -> None:
        if (last := self._last) is None:
            return
        if state.early_ends:
            self._settle_early_ends(state, state.early_ends)
            last = replace(last, warnings=tuple(state.warnings))
        questions = self._open_questions(error)
        if isinstance(error, FlowError):
            self._records.drop_blamed(error.blamed)
        if error is None:
            self._warn_of_unknown_outcomes(state)
            last = replace(last, status=state.status, warnings=tuple(state.warnings))
        elif last.status == "failed" and not isinstance(error, OutcomeUnknown):
            self._warn_of_unknown_outcomes(state)
            last = replace(last, warnings=tuple(state.warnings))
        if last.status not in ("failed", "cancelled"):
            for message in self._start.preset.unused():
                self._emit(events.Notice(message))
        if recorder := self._recorder:
            self._listeners.remove(recorder.events.hear)
            self._setup.secrets.masking(recorder.events.hear)(last)
            try:
                recorder.update(
                    self._records.take_changes(),
                    status=last.status,
                    usage=last.usage,
                    output=last.output,
                    added=self._added,
                    values_so_far=self._values_so_far(state),
                    error=last.error,
                    warnings=last.warnings,
                    questions=questions,
                    in_doubt=error.steps if isinstance(error, OutcomeUnknown) else (),
                    numbered=dict(self._start.numbered),
                )
            except FlowError as fault:
                if str(fault) != last.error:
                    self._emit(events.Notice(f"The run's end was not saved: {fault}"))
        self._emit(last)

    def _open_questions(self, error: BaseException | None) -> tuple[Pending, ...]:
        """After a failure, what was shown is still what an answer will be meant for."""
        asks = (
            {ask.key.text: ask for ask in error.questions}
            if isinstance(error, Waiting)
            else {}
        )
        if error is None or asks:
            for record in self._records:
                if record.is_waiting and record.key.text not in asks:
                    self._records.drop(record)
        questions = number_questions(self._records, self._start.numbered)
        if isinstance(error, Waiting):
            mask = self._setup.secrets.mask
            error.questions = tuple(
                replace(asks[q.key], id=q.id, text=mask(asks[q.key].text))
                for q in questions
            )
        return questions

    def _settle_early_ends(self, state: RunState, ends: EarlyEnds) -> None:
        for record in self._records:
            if record.is_waiting and ends.has_ended(record.key):
                self._records.drop(record)
        for call, winner in ends.cut_off:
            if (made := self._records.standing(call)) and made.took_effect:
                fate = "may or may not have taken" if made.is_unknown else "still took"
                message = (
                    f"{made.about} was cut off by {winner.label}, and {fate} effect"
                )
                state.warn(message, incomplete=True)

    def _warn_of_unknown_outcomes(self, state: RunState) -> None:
        named = {c.key for c, _ in state.early_ends.cut_off} if state.early_ends else ()
        for record in (r for r in self._records if r.key not in named):
            if record.is_unknown and record.state != "dropped" and not record.copy_of:
                fate = "was cut off, and may or may not have taken effect"
                if record.outcome and record.outcome.get("ran"):
                    fate = "was made, but what it returned cannot be turned into JSON"
                state.warn(
                    f"{record.about} {fate}",
                    # The spec says what follows a function that fails. A model goes on.
                    incomplete=record.acts == "tool",
                )

    def _emit_but_the_last(self, event: events.Event) -> None:
        if isinstance(event, events.RunCompleted):
            self._last = event  # It waits for what `_conclude` has to say.
        else:
            self._emit(event)

    def _emit(self, event: events.Event) -> None:
        if self._listeners:
            self._masked(event)

    def _tell(self, event: events.Event) -> None:
        for listener in self._listeners:
            listener(event)

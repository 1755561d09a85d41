"""Replays a run without calling anything, to see what a resume would do to it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.effects import Ask, Effect, FunctionCall
from flowc_runtime.core.errors import FlowError, OutcomeUnknown, Waiting
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.past import Past
from flowc_runtime.core.scheduler import Scheduler
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.steps import Agent, Function
from flowc_runtime.definitions.values import Record as Inputs
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable import format1
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.replay import Replayer
from flowc_runtime.flow.execute import execute


@dataclass(frozen=True)
class RunRequest:
    """A run as it is about to be resumed."""

    run_id: str
    workflow: WorkflowDefinition[Any, Any]
    inputs: Inputs
    task: str | None
    model: str | None
    bound: Collection[str]
    changes: tuple[str, ...]
    """How those differ from what the run had, in words."""
    past: Past | None = None


class DryRun(Replayer):
    def __init__(
        self, request: RunRequest, records: Records, redo: Collection[str] = ()
    ) -> None:
        super().__init__(records, Scheduler(), self._hear, redo)
        self._request = request
        self._failed: set[str] = set()
        self._legacy = [record for record in records if format1.is_legacy(record)]
        self.state = RunState(
            request.run_id,
            self,
            self._emit,
            request.model,
            request.bound,
            journal=self,
            scheduler=self._scheduler,
            past=request.past,
        )
        self.reached: dict[int, None] = {}
        self.blocked: list[Effect[Any]] = []
        """The first effects of each branch that have no outcome to replay."""
        self.ending: FlowError | None = None

    async def run(self) -> DryRun:
        request = self._request
        try:
            await execute(request.workflow, request.inputs, request.task, self.state)
        except FlowError as error:
            self.ending = error
        return self

    @property
    def in_doubt(self) -> tuple[str, ...]:
        return self.ending.steps if isinstance(self.ending, OutcomeUnknown) else ()

    def left_behind(self) -> list[Record]:
        """The commitments that the replay did not reach."""
        return [
            record
            for record in self.records
            if record.id not in self.reached and self._is_commitment(record)
        ]

    def was_cut_short(self, record: Record) -> bool:
        """Whether it lies in a visit or item whose failure was replayed."""
        return any(key.text in self._failed for key in record.key.enclosing())

    def moot_questions(self) -> Iterator[Record]:
        """Those that were reached, in a branch that a handled failure then ended."""
        if self.ending is None or isinstance(self.ending, Waiting):
            asks = self.ending.questions if self.ending else ()
            waiting = {ask.key for ask in asks}
            for record in map(self.records.__getitem__, self.reached):
                if record.is_waiting and record.key not in waiting:
                    yield record

    async def perform(self, effect: Effect[Any]) -> Any:
        if record := self._find(effect):
            self.reached[record.id] = None
            if record.outcome is None and isinstance(effect, FunctionCall):
                self.blocked.append(effect)
        return await self._answer(effect, record)

    async def until_replayed(self, effect: Effect[Any]) -> None:
        try:
            await super().until_replayed(effect)
        except Waiting:
            if not (isinstance(effect, Ask) and self._find(effect)):
                self.blocked.append(effect)
            raise

    def recall(self, decision: Decision) -> Any:
        value = super().recall(decision)
        if value is not None or not self._legacy:
            return value
        if (value := format1.decided(decision, self._legacy)) is not None:
            self.remember(decision, value)
        return value

    def _hear(self, event: events.Event) -> None:
        if isinstance(
            event, events.StepFailed | events.StepRetried | events.ItemFailed
        ):
            self._failed.add(event.place)

    def _find(self, effect: Effect[Any]) -> Record | None:
        """Here alone all that came before was replayed, which format 1 must rely on."""
        record, request = self.records.at(effect.key), self._request
        if record and format1.is_legacy(record):
            identity = self.records.resolved(effect.identity)
            located = request.workflow.locate(effect.path) if effect.path else None
            if format1.holds(record, effect, identity, located, not request.changes):
                question = record.question
                if question and isinstance(effect, Ask):
                    # Temporal kept only the start of its text.
                    question = question._replace(text=effect.text)
                self.records.put(replace(record, identity=identity, question=question))
        return super()._find(effect)

    def _is_commitment(self, record: Record) -> bool:
        if record.state != "current":
            return False
        if record.question:
            return record.is_waiting or record.answer is not None
        return record.took_effect and not self._is_read_only_now(record)

    def _is_read_only_now(self, record: Record) -> bool:
        with suppress(KeyError):
            step = self._request.workflow.locate(record.key.path).step
            if isinstance(step, Agent):
                return step.tool_sources.get(record.source, False)
            return isinstance(step, Function) and step.read_only
        return False

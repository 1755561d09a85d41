"""The effect handler of a run that goes on: it replays, and records what is new."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.agent import validators
from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import (
    Ask,
    Effect,
    Effects,
    FunctionCall,
    ModelCall,
    Timer,
    ToolCall,
    acts,
)
from flowc_runtime.core.errors import EffectFailed, FlowError
from flowc_runtime.core.journal import Decision, Standing
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.scheduler import AFTER_RESULTS, Scheduler
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.recorder import Recorder
from flowc_runtime.durable.records import (
    UNKNOWN_OUTCOME,
    Outcome,
    Record,
    outcome_of,
    outcome_of_error,
    paid_for,
    result_of,
)
from flowc_runtime.durable.replay import OWN_EVENTS, Replayer
from flowc_runtime.environment.secrets import without_placeholders
from flowc_runtime.human.answers import Pending
from flowc_runtime.user_code.calls import finishing_threads

R = TypeVar("R")

GRACE_SECONDS = 30
_SILENT_SECONDS = 0.5
_ABOUT_CHARACTERS = 200


class CallSlots(Protocol):
    """Held for each new call. One that waits for its turn is not yet recorded as begun."""

    async def acquire(self) -> object: ...

    def release(self) -> None: ...


class LiveReplayer(Replayer):
    """Passes each effect that has no record to `inner`, and records its outcome."""

    def __init__(
        self,
        inner: Effects,
        records: Records,
        scheduler: Scheduler,
        emit: events.Listener,
        redo: Collection[str] = (),
        *,
        recorder: Recorder | None,
        has_retries: bool,
        mask: Callable[[str], str],
        plugin_fields: Callable[[str], dict[str, Any] | None],
        slots: CallSlots | None = None,
    ) -> None:
        """Without a `recorder`, records last as long as this object."""
        super().__init__(records, scheduler, emit, redo)
        self._inner, self._recorder, self._slots = inner, recorder, slots
        self._mask, self._plugin_fields = mask, plugin_fields
        self._is_resumed = any(records)
        self._keeps_all = has_retries or recorder is not None
        self._late: dict[int, asyncio.Task[Any]] = {}
        self._emitted: dict[str, list[dict[str, Any]]] = {}

    async def perform(self, effect: Effect[R]) -> R:
        if not (self._keeps_all or acts(effect) or isinstance(effect, Ask)):
            return cast(R, await self._pass_on(effect))
        record = self._find(effect)
        if record is None and (earlier := self._reusable(effect)):
            record = await self._reuse(effect, earlier)
        elif record and record.is_unknown and self._may_repeat(effect, record):
            done = self.records.reusable(effect)
            if done and not done.is_unknown and done.place == record.place:
                record = await self._reuse(effect, done)
        return cast(R, await self._answer(effect, record))

    def standing(self, effect: Effect[Any]) -> Standing:
        is_kept = self._keeps_all or acts(effect)
        return super().standing(effect) if is_kept else "new"

    async def until_replayed(self, effect: Effect[Any]) -> None:
        if self._is_resumed:
            await self._scheduler.turn(AFTER_RESULTS)

    def remember(self, decision: Decision, value: object) -> None:
        if self._keeps_all:
            super().remember(decision, value)

    def item_numbers(self, key: StepKey, items: Sequence[object]) -> Sequence[int]:
        return super().item_numbers(key, items) if self._recorder else range(len(items))

    def hear(self, event: events.Event) -> None:
        """Takes events whose secrets are masked, to replay those of a function."""
        if event.type in OWN_EVENTS:
            data = {"type": event.type, **vars(event)}
            self._emitted.get(data["place"], []).append(data)

    async def finish_late_calls(self) -> None:
        """A thread cannot be stopped, so it gets some time to end and be recorded."""
        try:
            await self._wait(self._late.values(), _SILENT_SECONDS)
            if self._late:
                calls = ", ".join(self.records[each].about for each in self._late)
                self._emit(
                    events.Notice(f"Waiting up to {GRACE_SECONDS} s for {calls}.")
                )
                await self._wait(self._late.values(), GRACE_SECONDS - _SILENT_SECONDS)
        finally:
            for task in self._late.values():
                task.cancel()
            self._late.clear()

    async def _wait(self, tasks: Collection[asyncio.Task[Any]], seconds: float) -> None:
        if tasks:
            with self._scheduler.outside():
                await asyncio.wait(list(tasks), timeout=seconds)

    async def _reuse(self, effect: Effect[Any], earlier: Record) -> Record | None:
        """Takes it before anything is awaited, so that no other call can."""
        now, first = next(self.records.clock), earlier.copy_of or earlier.id
        moves = earlier.state == "left"
        if moves:
            self.records.drop(earlier)
        outcome = earlier.outcome
        if earlier.changed_variables:
            outcome = each_text(without_placeholders, outcome)
        record = replace(
            earlier,
            id=now,
            ended=now,
            key=effect.key,
            identity=self.records.resolved(effect.identity),
            state="current",
            outcome=outcome,
            changed_variables=(),
            copy_of=earlier.copy_of if moves else first,
            plugin_fields=earlier.plugin_fields if moves else None,
        )
        self.records.put(record)
        if record.is_unknown:
            self.records.unknown[record.id] = None
        if record.outcome is None and first in self._late:
            await self._wait([self._late[first]], GRACE_SECONDS)
            record = self._end(record, self.records[first].outcome)
            if record.failed:
                return None
        await self._save()
        return record

    async def _perform_new(self, effect: Effect[Any], begun: Record | None) -> Any:
        if not isinstance(effect, Timer):
            await self.until_replayed(effect)
            if self._recorder:
                self._recorder.events.performed(effect.key)
        if begun and begun.acts == "tool":
            record = self._end(begun, {"unknown": UNKNOWN_OUTCOME})
        else:
            record = await self._call_in_turn(effect, begun)
        if self._recorder:
            try:
                await self._save()
                await self._scheduler.turn(record.ended)
            except BaseException:
                if isinstance(effect, ModelCall):  # Its reply is kept for a resume.
                    effect.lost_replies.extend(paid_for([record]))
                raise
        assert record.outcome is not None
        return result_of(record.outcome)

    async def _call_in_turn(self, effect: Effect[Any], begun: Record | None) -> Record:
        slots = None if isinstance(effect, Ask | Timer) else self._slots
        if slots:
            with self._scheduler.outside():
                await slots.acquire()
        try:
            return await self._call(effect, begun or await self._begin(effect))
        finally:
            if slots:
                slots.release()

    def _replay(self, record: Record) -> Any:
        if self._recorder:
            self._recorder.events.replayed(record.key)
        return super()._replay(record)

    async def _begin(self, effect: Effect[Any]) -> Record:
        """What the run is committed to is saved before it happens."""
        identity = self.records.resolved(effect.identity)
        source = effect.source if isinstance(effect, ToolCall) else ""
        now = next(self.records.clock)
        record = Record(now, effect.key, effect.step, identity, source=source)
        if isinstance(effect, Ask):
            name = effect.name
            shown = Pending(name, name, effect.text, effect.choices, effect.key.text)
            record = replace(record, question=shown)
        elif isinstance(effect, ToolCall | FunctionCall) and acts(effect):
            record = replace(
                record,
                acts="tool" if isinstance(effect, ToolCall) else "function",
                about=self._describe(effect),
                about_for_model=self._describe_for_model(effect),
                place=self.records.place_for(effect),
            )
        else:
            return record
        self.records.put(record)
        try:
            await self._save(durable=bool(record.acts))
        except BaseException:
            self.records.drop(record)  # It was never sent.
            raise
        return record

    async def _call(self, effect: Effect[Any], record: Record) -> Record:
        if isinstance(effect, FunctionCall | ToolCall):
            self._emitted[effect.key.event_place] = []
            effect = replace(effect, place=record.place)
        if not record.acts:
            return self._end(record, await self._outcome(effect))
        with self._scheduler.outside():
            task = asyncio.create_task(self._acting_outcome(effect))
            try:
                return self._end(record, await asyncio.shield(task))
            except asyncio.CancelledError:
                task.cancel()
                self.records.unknown[record.id], self._late[record.id] = None, task
                task.add_done_callback(partial(self._end_late, record))
                raise

    async def _acting_outcome(self, effect: Effect[Any]) -> Outcome:
        with finishing_threads():
            return await self._outcome(effect)

    async def _outcome(self, effect: Effect[Any]) -> Outcome:
        try:
            return outcome_of(effect, await self._pass_on(effect))
        except EffectFailed as error:
            return outcome_of_error(error)
        finally:
            if isinstance(effect, ModelCall):
                self._record_lost_replies(effect)

    def _record_lost_replies(self, call: ModelCall) -> None:
        for usage in call.lost_replies:
            now, outcome = next(self.records.clock), {"lost_reply": asdict(usage)}
            record = Record(now, call.key, call.step, Identity(), outcome, now)
            self.records.drop(record)

    async def _pass_on(self, effect: Effect[Any]) -> Any:
        if isinstance(effect, Ask | Timer):
            # Neither keeps the run from coming to rest.
            return await self._inner.perform(effect)
        with self._scheduler.outside():
            return await self._inner.perform(effect)

    def _end(self, record: Record, outcome: Outcome | None) -> Record:
        record = replace(record, outcome=outcome, ended=next(self.records.clock))
        part = record.key.part
        is_code = part == "call" or part.endswith(validators.PART) or record.source
        emitted = self._emitted.pop(record.key.event_place, []) if is_code else []
        if outcome and emitted:
            record = replace(record, outcome=outcome | {"events": emitted})
        if record.source and self._recorder:
            record = replace(record, plugin_fields=self._plugin_fields(record.source))
        if record.is_unknown:
            self.records.unknown[record.id] = None
        return self.records.put(record)

    def _end_late(self, record: Record, task: asyncio.Task[Outcome]) -> None:
        if self._late.pop(record.id, None) is None or task.cancelled():
            return
        if task.exception() is None:
            self._end(self.records[record.id], task.result())
            if self._recorder:
                with suppress(FlowError):  # The next write reports the fault.
                    self._recorder.save(self.records.take_changes())

    async def _save(self, *, durable: bool = False) -> None:
        changes = self.records.take_changes()
        if self._recorder:
            self._recorder.save(changes, durable=durable)
            with self._scheduler.outside():
                await self._recorder.flush()

    def _describe_for_model(self, call: ToolCall | FunctionCall) -> str:
        if not (isinstance(call, ToolCall) and call.fixed):
            return ""
        own = {k: v for k, v in call.arguments.items() if k not in call.fixed}
        return self._describe(replace(call, arguments=own))

    def _describe(self, call: ToolCall | FunctionCall) -> str:
        if isinstance(call, ToolCall):
            name, args, kwargs = call.name, cast(Any, ()), call.arguments
        else:
            name, args, kwargs = call.target, call.args, call.kwargs
        shown = partial(json.dumps, ensure_ascii=False)
        given = [*map(shown, args), *(f"{k}={shown(v)}" for k, v in kwargs.items())]
        listed = self._mask(", ".join(given))
        if len(listed) > _ABOUT_CHARACTERS:
            listed = f"{listed[:_ABOUT_CHARACTERS]}…"
        return f"{call.key.describe()}'s call {name}({listed})"

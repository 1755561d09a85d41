"""The effect handler that replays the records that stand.

Results reach a recorded run one at a time, each once the run has got as far as it can
with the one before. A replay gives them in the same order, and before anything new.
So where a failure or a time-out cut a branch short, it gets just as far again.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from typing import Any, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.effects import (
    Ask,
    Effect,
    FunctionCall,
    Timer,
    acts,
)
from flowc_runtime.core.errors import Waiting
from flowc_runtime.core.journal import Decision, Journal, Standing
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.scheduler import AFTER_RESULTS, Scheduler
from flowc_runtime.durable.failed_requests import FailedRequests
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.records import (
    Record,
    paid_for,
    result_of,
)

R = TypeVar("R")

OWN_EVENTS = {
    kind.type: kind for kind in (events.Custom, events.Output, events.TaskRead)
}


class Replayer(Journal):
    """Replays, and calls nothing: an effect without a record leaves its branch waiting."""

    def __init__(
        self,
        records: Records,
        scheduler: Scheduler,
        emit: events.Listener,
        redo: Collection[str] = (),
    ) -> None:
        """`redo` names the steps whose functions may run again although interrupted."""
        self.records, self._scheduler = records, scheduler
        self._emit, self._redo = emit, redo
        self._resumed_at = next(records.clock)
        self._failed_requests = FailedRequests(records)
        self.paid = list(paid_for(records))

    async def perform(self, effect: Effect[R]) -> R:
        return cast(R, await self._answer(effect, self._find(effect)))

    def standing(self, effect: Effect[Any]) -> Standing:
        if record := self._find(effect):
            if self._may_repeat(effect, record) and record.is_unknown:
                return "new"
            return "recorded" if record.copy_of is None else "reused"
        return "reused" if self._reusable(effect) else "new"

    async def until_replayed(self, effect: Effect[Any]) -> None:
        await self._scheduler.turn(AFTER_RESULTS)
        raise Waiting([effect] if isinstance(effect, Ask) else [])

    async def until_turn(self, decision: Decision) -> None:
        if record := self.records.at(decision.key):
            await self._scheduler.turn(record.ended)

    def recall(self, decision: Decision) -> Any:
        record = self.records.at(decision.key)
        if not record or not record.outcome or record.changed_variables:
            return None
        is_same = record.identity.has_same_request(decision.identity)
        return record.outcome["value"] if is_same else None

    def remember(self, decision: Decision, value: object) -> None:
        key, now = decision.key, next(self.records.clock)
        outcome = {"value": value}
        self.records.put(Record(now, key, key.label, decision.identity, outcome, now))

    def acting_calls(self, scope: StepKey) -> list[str]:
        # A function's arguments may hold what a workflow's `with` keeps from the model.
        return [
            r.told if r.acts == "tool" else f"{r.key.describe()}'s call"
            for r in self.records.acted_in(scope)
            if r.copy_of is None or not self.records[r.copy_of].key.is_within(scope)
        ]

    def has_function_in_doubt(self, scope: StepKey) -> bool:
        calls = self.records.acted_in(scope)
        return any(call.acts == "function" and call.is_unknown for call in calls)

    def note_request(self, visit: StepKey) -> None:
        self._failed_requests.note_request(visit)

    def note_failed_request(self, visit: StepKey) -> None:
        self._failed_requests.note_failure(visit)

    def item_numbers(self, key: StepKey, items: Sequence[object]) -> Sequence[int]:
        """Items are found by value, and equal ones in order."""
        decision = Decision(key, Identity())
        known: list[str] = list(self.recall(decision) or ())
        free: dict[str, list[int]] = {}
        for number in reversed(range(len(known))):
            free.setdefault(known[number], []).append(number)
        numbers, before = [], len(known)
        for name in (digest_of(item)[:16] for item in items):
            if free.get(name):
                numbers.append(free[name].pop())
            else:
                numbers.append(len(known))
                known.append(name)
        if len(known) > before:
            self.remember(decision, known)
        return numbers

    def _find(self, effect: Effect[Any]) -> Record | None:
        return self.records.standing(effect)

    def _reusable(self, effect: Effect[Any]) -> Record | None:
        found = self.records.reusable(effect)
        return found or self._failed_requests.made_already(effect)

    def _may_repeat(self, effect: Effect[Any], record: Record) -> bool:
        if isinstance(effect, FunctionCall) and acts(effect):
            # `--redo` speaks of what the person knew of, not of what is cut off later.
            was_known = (record.copy_of or record.id) < self._resumed_at
            is_named = any(f"{effect.step}/".startswith(f"{s}/") for s in self._redo)
            return effect.repeatable or (was_known and is_named)
        return not acts(effect)

    async def _answer(self, effect: Effect[Any], record: Record | None) -> Any:
        if record and record.is_unknown and self._may_repeat(effect, record):
            record = None
        if record and record.outcome is not None:
            await self._scheduler.turn(record.ended)
            return self._replay(record)
        if record and record.acts == "function":
            await self._scheduler.turn(AFTER_RESULTS)
            raise Waiting([], in_doubt=[effect.step])
        return await self._perform_new(effect, record)

    async def _perform_new(self, effect: Effect[Any], begun: Record | None) -> Any:
        if isinstance(effect, Timer):
            await asyncio.Event().wait()
        await self.until_replayed(effect)

    def _replay(self, record: Record) -> Any:
        assert record.outcome is not None
        for data in record.outcome.get("events", ()):
            fields = {name: value for name, value in data.items() if name != "type"}
            fields["place"] = record.key.event_place
            self._emit(OWN_EVENTS[data["type"]](**fields))
        return result_of(record.outcome)

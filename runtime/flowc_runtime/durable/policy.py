"""Which record, if any, answers an effect. The store and Temporal both go by this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from flowc_runtime.core.digests import Identity, digest
from flowc_runtime.core.effects import Effect, FunctionCall, ToolCall, acts
from flowc_runtime.core.keys import StepKey, Visit
from flowc_runtime.durable import format1
from flowc_runtime.durable.records import Record
from flowc_runtime.events import TaskRead

Attempt = tuple[Visit, ...]


class Records:
    def __init__(
        self, records: Iterable[Record] = (), models: Mapping[str, str] | None = None
    ) -> None:
        """`models` gives each `modelId` with its variables expanded."""
        self.models = models or {}
        self._all: dict[int, Record] = {}
        self._current: dict[StepKey, int] = {}
        self._left: dict[int, None] = {}
        self._acted_in: defaultdict[tuple[Attempt, str | None], dict[int, None]]
        self._acted_in = defaultdict(dict)
        self._last_attempts: dict[Attempt, int] = {}
        self._places: dict[str, int] = {}
        self.unknown: dict[int, None] = {}
        """The acting calls that are over for the run, with no outcome known."""
        self._changed: dict[int, None] = {}
        for record in records:
            self._index(record)
            if record.is_unknown:
                self.unknown[record.id] = None
        last = max((max(r.id, r.ended) for r in self._all.values()), default=0)
        self.clock = count(last + 1)

    def __iter__(self) -> Iterator[Record]:
        return iter(list(self._all.values()))

    def __getitem__(self, record_id: int) -> Record:
        return self._all[record_id]

    def at(self, key: StepKey) -> Record | None:
        found = self._current.get(key)
        return None if found is None else self._all[found]

    def put(self, record: Record) -> Record:
        """A key has one current record, so an edit that is undone brings none back."""
        before = self.at(record.key)
        if before and before.id != record.id and record.state == "current":
            self.drop(before)
        self._index(record)
        self._changed[record.id] = None
        return record

    def drop(self, record: Record) -> None:
        self.put(replace(record, state="dropped"))

    def drop_blamed(self, keys: Iterable[StepKey]) -> None:
        """Has them made afresh, except for a call that has acted."""
        for record in filter(None, map(self.at, keys)):
            if not record.took_effect:
                self.drop(record)

    def take_changes(self) -> list[Record]:
        """Those that were put since the last time."""
        changed, self._changed = self._changed, {}
        return [self._all[record_id] for record_id in changed]

    def resolved(self, identity: Identity) -> Identity:
        model = self.models.get(identity.model, identity.model)
        return identity if model == identity.model else identity._replace(model=model)

    def standing(self, effect: Effect[Any]) -> Record | None:
        """The record at the effect's own key, if it still holds."""
        record = self.at(effect.key)
        if record and self._is_for(record, effect) and not record.changed_variables:
            return None if _read_another_task(record, effect) else record
        return None

    def reusable(self, effect: Effect[Any]) -> Record | None:
        """For an effect without a record: one from elsewhere that it must take."""
        if not acts(effect):
            return self._before_an_acting_call(effect)
        return (
            self._from_another_attempt(effect)
            or self._left_behind(effect)
            or self._never_sent_again(effect)
        )

    def place_for(self, effect: Effect[Any]) -> str:
        """A call that is tried again keeps its place. No other call ever gets it."""
        begun = self.standing(effect)
        if begun and begun.place and self._places[begun.place] == begun.id:
            return begun.place
        visits = tuple(visit._replace(attempt=0) for visit in effect.key.visits)
        first = StepKey(visits, effect.key.part if isinstance(effect, ToolCall) else "")
        place = first.text
        for number in count(2):
            if (holder := self._places.get(place)) is None:
                break
            record = self._all[holder]
            is_unfinished = record.failed or record.is_unknown
            if is_unfinished and self._is_for(record, effect):
                break
            place = f"{first}@{number}"
        return place

    def _index(self, record: Record) -> None:
        self._all[record.id] = record
        if record.state == "current":
            self._current[record.key] = record.id
        elif self._current.get(record.key) == record.id:
            del self._current[record.key]
        if not record.acts:
            return
        if record.state == "left":
            self._left[record.id] = None
        else:
            self._left.pop(record.id, None)
        if record.place and record.id >= self._places.get(record.place, 0):
            self._places[record.place] = record.id
        for depth in range(1, len(record.key.visits) + 1):
            attempt = record.key.visits[:depth]
            for arguments in (None, record.identity.given):
                self._acted_in[attempt, arguments][record.id] = None
            if number := attempt[-1].attempt:
                first = _numbered(attempt, 0)
                last = self._last_attempts.get(first, 0)
                self._last_attempts[first] = max(number, last)

    def _is_for(self, record: Record, effect: Effect[Any]) -> bool:
        was, now = record.identity, self.resolved(effect.identity)
        if format1.is_legacy(record):
            return isinstance(effect, FunctionCall) and format1.is_call(record, effect)
        return was.has_same_request(now) and was.has_same_model(now)

    def _same_call(self, record: Record, effect: Effect[Any]) -> bool:
        return record.step == effect.step and self._is_for(record, effect)

    def acted_in(self, scope: StepKey) -> list[Record]:
        """The calls that took effect within a visit, or may have, over all its attempts."""
        outer = self._acting_calls(scope.visits[:-1])
        own = [r for r in outer if r.key.is_within(scope)]
        return sorted(own, key=lambda record: record.id)

    def same_calls(self, effect: Effect[Any], within: Attempt) -> list[Record]:
        """Those of its step, name and arguments that took effect there, or may have."""
        calls = self._acting_calls(within, like=effect)
        return [record for record in calls if self._same_call(record, effect)]

    def _acting_calls(
        self, attempt: Attempt, like: Effect[Any] | None = None
    ) -> Iterator[Record]:
        """Newest first. `like` keeps to those with its arguments."""
        ids = self._acted_in.get((attempt, like.identity.given if like else None), {})
        records = map(self._all.__getitem__, reversed(ids))
        return (r for r in records if r.state == "current" and r.took_effect)

    def _from_another_attempt(self, effect: Effect[Any]) -> Record | None:
        """`retries` repeat no acting call, unless they are the function's own."""
        visits = effect.key.visits
        is_function = isinstance(effect, FunctionCall)
        may_repeat = isinstance(effect, FunctionCall) and effect.repeatable
        found = []
        for depth, other in self._other_attempts(visits[: -1 if is_function else None]):
            own = self._acting_calls(visits[:depth], like=effect)
            taken = {record.copy_of or record.id for record in own}
            found += [
                record
                for record in self._acting_calls(other, like=effect)
                if (record.copy_of or record.id) not in taken
                and self._same_call(record, effect)
                and not (may_repeat and record.is_unknown)
            ]
        return min(
            found,
            key=lambda r: (r.key.items != effect.key.items, r.is_unknown, r.id),
            default=None,
        )

    def _other_attempts(self, visits: Attempt) -> Iterator[tuple[int, Attempt]]:
        """After a change, an attempt may get to a call that only a later one had made."""
        yield from _earlier_attempts(visits)
        for depth in range(len(visits), 0, -1):
            last = self._last_attempts.get(_numbered(visits[:depth], 0), 0)
            for number in range(last, visits[depth - 1].attempt, -1):
                yield depth, _numbered(visits[:depth], number)

    def _before_an_acting_call(self, effect: Effect[Any]) -> Record | None:
        """What led an earlier attempt to act is kept, or it might act on other values."""
        visits = effect.key.visits
        for depth, earlier in _earlier_attempts(visits):
            record = self.at(StepKey(earlier + visits[depth:], effect.key.part))
            if not (record and record.outcome and self._is_for(record, effect)):
                continue
            if any(record.ended < call.id for call in self._acting_calls(earlier)):
                return record
        return None

    def _left_behind(self, effect: Effect[Any]) -> Record | None:
        left = map(self._all.__getitem__, self._left)
        found = [record for record in left if self._same_call(record, effect)]
        return min(found, key=lambda r: r.key != effect.key, default=None)

    def _never_sent_again(self, effect: Effect[Any]) -> Record | None:
        if not isinstance(effect, ToolCall):
            return None
        unknown = (
            record
            for record in map(self._all.__getitem__, self.unknown)
            if record.acts == "tool" and record.is_unknown and record.state != "dropped"
            if (record.identity, record.key.items)
            == (effect.identity, effect.key.items)
        )
        return next(unknown, None)


def _earlier_attempts(visits: Attempt) -> Iterator[tuple[int, Attempt]]:
    """For each of these visits that is being retried, its attempts so far, latest first."""
    for depth in range(len(visits), 0, -1):
        for number in range(visits[depth - 1].attempt - 1, -1, -1):
            yield depth, _numbered(visits[:depth], number)


def _numbered(attempt: Attempt, number: int) -> Attempt:
    return (*attempt[:-1], attempt[-1]._replace(attempt=number))


def _read_another_task(record: Record, effect: Effect[Any]) -> bool:
    return isinstance(effect, FunctionCall) and any(
        event["type"] == TaskRead.type and event["digest"] != digest(ascii(effect.task))
        for event in (record.outcome or {}).get("events", ())
    )

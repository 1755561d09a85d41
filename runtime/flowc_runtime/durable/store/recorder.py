"""The effects wrapper that records each outcome, and replays it on resuming."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.core.digests import fingerprint
from flowc_runtime.core.effects import (
    Effect,
    Effects,
    FunctionCall,
    ModelCall,
    ReadFile,
    Timer,
    ToolCall,
)
from flowc_runtime.core.errors import (
    EffectFailed,
    FlowError,
    OutcomeUnknown,
    RunFailed,
    SetupError,
)
from flowc_runtime.durable.outcomes import (
    UNKNOWN_OUTCOME,
    Outcome,
    is_outdated,
    once_only,
    outcome_of,
    result_of,
    to_forget,
)
from flowc_runtime.durable.store.database import Database
from flowc_runtime.durable.store.event_log import Journal
from flowc_runtime.durable.store.info import RunInfo
from flowc_runtime.durable.store.order import NEW, Order

if TYPE_CHECKING:
    from flowc_runtime.live import Secrets

R = TypeVar("R")

_STARTED: Outcome = {"started": True}
_OWN_EVENTS = {
    kind.type: kind for kind in (events.Custom, events.Output, events.TaskRead)
}


class _Record(NamedTuple):
    rank: int
    fingerprint: str
    outcome: Outcome


class Recorder:
    """One sitting of a run: what it writes, and what earlier sittings left."""

    def __init__(
        self,
        inner: Effects,
        database: Database,
        info: RunInfo,
        *,
        secrets: Secrets,
        emit: events.Listener,
        redo: Collection[str],
        models: Mapping[str, str],
    ) -> None:
        """`models` gives each `modelId` with its variables expanded."""
        self._models = {name: real for name, real in models.items() if name != real}
        self._inner, self.info = inner, info
        self._emit, self._redo = emit, redo
        self._hide, self._reveal = secrets.hide, secrets.reveal
        self._records: dict[str, _Record] = {}
        self._started: dict[str, str] = {}
        for key, request, outcome in database.outcomes():
            if outcome == _STARTED:
                self._started[key] = request
            else:
                self._records[key] = _Record(len(self._records), request, outcome)
        self._order = Order(len(self._records), resumed=info.sittings > 0)
        self._in_doubt: dict[str, str] = {}
        self._journal = Journal(database, info.sittings + 1)
        self._emitted: dict[str, list[dict[str, Any]]] = {}
        self._files_read: list[str] = []
        self.update(status="running", sittings=info.sittings + 1, error=None)

    def update(self, blamed: Collection[str] = (), **changes: Any) -> None:
        """Saves how the run stands, and forgets the effects that failed it."""
        self.info = replace(self.info, updated=time.time(), **changes)
        data = self.info.as_json()
        for name in ("inputs", "task", "model", "output", "error"):
            data[name] = self._hide(data[name])
        for question in data["questions"]:
            question["text"] = self._hide(question["text"])
        data["masked"] = data["output"] != self.info.output
        with self._journal.transaction() as database:
            database.put_info(data)
            database.drop_outcomes(to_forget(blamed))

    def blamed_for(self, error: BaseException | None) -> Collection[str]:
        if isinstance(error, SetupError):
            return self._files_read
        return error.blamed if isinstance(error, RunFailed) else ()

    def hear(self, event: events.Event) -> None:
        """Takes events whose secrets are masked."""
        if isinstance(event, events.Streamed):
            return
        data = {"type": event.type, **vars(event)}  # `as_json` would copy it all.
        self._journal.add(data)
        if event.type in _OWN_EVENTS:
            self._emitted.get(data["place"], []).append(data)

    def close(self) -> None:
        self._order.close()
        self._journal.close()

    async def perform(self, effect: Effect[R]) -> R:
        request, record = self._fingerprint(effect), self._records.pop(effect.key, None)
        if isinstance(effect, ReadFile):
            self._files_read.append(effect.key)
        if record and is_outdated(record.outcome, effect):
            record = None
        if record and record.fingerprint == request:
            await self._order.turn(record.rank)
            return cast(R, self._replay(effect.key, record.outcome))
        interrupted = self._started.get(effect.key) == request
        if not isinstance(effect, Timer):
            await self._clear_to_start(effect, interrupted)
            self._journal.performed(effect.key)
        if interrupted and isinstance(effect, ToolCall):
            self._save(effect.key, request, {"value": UNKNOWN_OUTCOME})
            return cast(R, UNKNOWN_OUTCOME)
        return await self._record(effect, request)

    def _fingerprint(self, effect: Effect[Any]) -> str:
        if isinstance(effect, ModelCall) and effect.model in self._models:
            return fingerprint(replace(effect, model=self._models[effect.model]))
        return fingerprint(effect)

    async def _clear_to_start(self, effect: Effect[Any], interrupted: bool) -> None:
        """While a function is in doubt nothing starts, only to be cut off in turn."""
        step = "/".join(effect.path)
        is_function = isinstance(effect, FunctionCall) and once_only(effect)
        if interrupted and is_function and step not in self._redo:
            self._in_doubt[effect.key] = step
        try:
            await self._order.turn(NEW)
        except asyncio.CancelledError:
            self._in_doubt.pop(effect.key, None)
            raise
        if self._in_doubt:
            if effect.key in self._in_doubt:
                raise OutcomeUnknown(*sorted(set(self._in_doubt.values())))
            await asyncio.Event().wait()  # The failure cancels this.

    def _replay(self, key: str, outcome: Outcome) -> Any:
        self._journal.replayed(key)
        for data in outcome.get("events", ()):
            fields = {name: value for name, value in data.items() if name != "type"}
            self._emit(_OWN_EVENTS[data["type"]](**fields))
        return result_of({kind: self._reveal(data) for kind, data in outcome.items()})

    async def _record(self, effect: Effect[R], request: str) -> R:
        key, emitted = effect.key, list[dict[str, Any]]()
        if once_only(effect):
            self._save(key, request, _STARTED)
        if isinstance(effect, FunctionCall):
            self._emitted[key.removesuffix(":call")] = emitted
        try:
            result = await self._inner.perform(effect)
        except EffectFailed as error:
            self._save(key, request, {"failure": str(error)}, emitted)
            raise
        except FlowError:
            if once_only(effect):
                # It was never sent: its server would not start, say.
                with self._journal.transaction() as database:
                    database.drop_outcomes([key])
            raise
        finally:
            self._emitted.pop(key.removesuffix(":call"), None)
        self._save(key, request, outcome_of(effect, result), emitted)
        return result

    def _save(
        self, key: str, request: str, outcome: Outcome, emitted: Collection[object] = ()
    ) -> None:
        hidden = {kind: self._hide(data) for kind, data in outcome.items()}
        if emitted:
            hidden["events"] = emitted
        with self._journal.transaction(durable=outcome is _STARTED) as database:
            database.put_outcome(key, request, hidden)

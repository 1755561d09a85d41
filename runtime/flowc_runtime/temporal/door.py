"""The effects of a run inside Temporal: activities, signals and timers."""

from __future__ import annotations

import asyncio
import json
from dataclasses import asdict, fields, replace
from datetime import timedelta
from typing import Any, TypeVar, cast

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from flowc_runtime.core import effects
from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import Effect
from flowc_runtime.core.errors import (
    EffectFailed,
    LimitReached,
    OutcomeUnknown,
    RunFailed,
)
from flowc_runtime.durable.outcomes import (
    UNKNOWN_OUTCOME,
    Outcome,
    is_outdated,
    once_only,
    result_of,
)
from flowc_runtime.events import Listener
from flowc_runtime.temporal import wire
from flowc_runtime.temporal.asking import Asking
from flowc_runtime.temporal.hosting import Hosted

R = TypeVar("R")

# Temporal ends a run without a word at 50 MiB, 51,200 events or 2,000 open activities.
MAX_HISTORY_BYTES = 44_000_000
MAX_HISTORY_EVENTS = 48_000
_MAX_OPEN_ACTIVITIES = 500
_INLINE_CHARACTERS = 3000
_ATTEMPTS = 5
_LONGEST_CALL = timedelta(days=30)


class TemporalEffects:
    """The flow sees real values; secrets are hidden only on their way to Temporal."""

    def __init__(self, hosted: Hosted, start: wire.Start, emit: Listener) -> None:
        self._hosted, self._start, self._emit = hosted, start, emit
        self._secrets = hosted.setup.secrets
        self._slots = asyncio.Semaphore(_MAX_OPEN_ACTIVITIES)
        self._busy = 0
        self.large: dict[str, str] = {}
        """By ticket, the JSON of each effect under way that its activity must ask for."""
        self.asking = Asking(hosted.setup, lambda: self._busy > 0)

    async def perform(self, effect: Effect[R]) -> R:
        kind = type(effect).__name__
        data = {name: self._secrets.hide(part) for name, part in asdict(effect).items()}
        data["kind"] = kind
        compared = [data[field.name] for field in fields(effect) if field.compare]
        ticket = digest(json.dumps([kind, effect.key, compared]))
        if isinstance(effect, effects.Ask | effects.CanAsk | effects.Timer):
            return cast(R, await self._settle(effect, ticket))
        self._busy += 1
        try:
            async with self._slots:
                outcome = await self._outcome(effect, ticket, data)
        finally:
            self._busy -= 1
        return cast(R, self._result(effect, self._secrets.reveal(outcome)))

    async def _settle(
        self, effect: effects.Ask | effects.CanAsk | effects.Timer, ticket: str
    ) -> object:
        """What no activity records goes in the memo, where a resumed run finds it."""
        name = wire.SETTLED_MEMO + effect.key
        settled, value = workflow.memo_value(name, ("", None))
        if settled != ticket:
            if isinstance(effect, effects.Timer):
                await self.asking.timers.wait(effect)
                value = None
            elif isinstance(effect, effects.Ask):
                value = await self.asking.ask(effect)
            else:
                value = self._start.can_ask
            workflow.upsert_memo({name: (ticket, value)})
        return self._secrets.reveal(value)

    async def _outcome(
        self, effect: Effect[Any], ticket: str, data: dict[str, Any]
    ) -> Outcome | None:
        """None if the effect may have happened, and nobody knows how it ended."""
        _check_room()
        source = self._start.records.get(ticket)
        if source:
            request = wire.Request(effect.key, ticket, source=source)
            if outcome := await self._activity(wire.RECALL, request, _ATTEMPTS):
                if not is_outdated(outcome, effect):
                    return outcome
                source = None
        once = once_only(effect)
        is_function = isinstance(effect, effects.FunctionCall)
        step = "/".join(effect.path) if once and is_function else ""
        # One step is not redone while another, still in doubt, would cut it short.
        in_doubt = {step, *self._start.in_doubt.values()}
        redone = step and in_doubt <= set(self._start.redo)
        if once and source is not None and not redone:
            return None
        request = wire.Request(effect.key, ticket, data, step=step)
        if len(text := json.dumps(data)) > _INLINE_CHARACTERS:
            self.large[ticket], request = text, replace(request, effect=None)
        try:
            return await self._activity(wire.PERFORM, request, 1 if once else _ATTEMPTS)
        finally:
            self.large.pop(ticket, None)

    async def _activity(
        self, name: str, request: wire.Request, attempts: int
    ) -> Outcome | None:
        """A call's own failure is an outcome, so only a lost worker means a new attempt."""
        try:
            outcome: Outcome | None = await workflow.execute_activity(
                name,
                request,
                activity_id=request.ticket,
                summary=request.key[:80],
                start_to_close_timeout=_LONGEST_CALL,
                heartbeat_timeout=timedelta(seconds=self._hosted.heartbeat_seconds),
                retry_policy=RetryPolicy(maximum_attempts=attempts),
            )
        except ActivityError as error:
            if isinstance(error.cause, CancelledError):
                raise asyncio.CancelledError from None
            if name == wire.RECALL:
                raise RunFailed(f"the run's records cannot be read: {error.cause}")
            return None
        return outcome

    def _result(self, effect: Effect[Any], outcome: Outcome | None) -> Any:
        if outcome is None:
            if isinstance(effect, effects.ToolCall):
                return UNKNOWN_OUTCOME
            if once_only(effect):
                steps = {"/".join(effect.path), *self._start.in_doubt.values()}
                raise OutcomeUnknown(*sorted(steps))
            raise EffectFailed(f"{_ATTEMPTS} workers in turn were lost during its call")
        for event in outcome.get("events", ()):
            self._emit(wire.read_event(event))
        if "fatal" in outcome:
            blamed = () if outcome["may_have_happened"] else (effect.key,)
            raise RunFailed(outcome["fatal"], blamed=blamed)
        return result_of(outcome)


def _check_room() -> None:
    info = workflow.info()
    size, count = info.get_current_history_size(), info.get_current_history_length()
    if size > MAX_HISTORY_BYTES or count > MAX_HISTORY_EVENTS:
        raise LimitReached(
            f"the run has outgrown Temporal's history ({size / 1e6:.0f} MB in "
            f"{count:,} events); split the work into several runs, or run it "
            "without --temporal"
        )

"""Which `return` or `fail` ends a flow, and what that keeps from starting."""

from __future__ import annotations

import asyncio
from typing import Any, TypeVar

from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import Effect, Effects, acts
from flowc_runtime.core.journal import Decision, Journal
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.scheduler import AFTER_RESULTS, Scheduler
from flowc_runtime.definitions.steps import Fail, Return, Step

R = TypeVar("R")

# Ranks in the scheduler. Being below those of results, they settle what one result
# has made ready before the next comes, live and in a replay alike.
_FAILS, _RETURNS, _OTHER_STEPS = -(2**41), -(2**40), -1


class EarlyEnds:
    """The effect handler of a run that has such steps, in any of its workflows."""

    def __init__(self, inner: Effects, scheduler: Scheduler, journal: Journal) -> None:
        self._inner, self._scheduler, self._journal = inner, scheduler, journal
        self._winners: dict[StepKey, StepKey] = {}
        """By the key of the flow that each has ended."""
        self._acting: dict[StepKey, Effect[Any]] = {}
        self.cut_off: list[tuple[Effect[Any], StepKey]] = []
        """Each acting call that was under way when its flow ended, and the winner."""

    def has_ended(self, key: StepKey) -> bool:
        """Whether it lies in a flow that one of them has ended."""
        scopes = (StepKey(), *key.enclosing()) if self._winners else ()
        return any(scope in self._winners for scope in scopes)

    async def until_turn(self, step: Step, key: StepKey, position: int) -> None:
        """For a step that is ready. If its flow ends first, this waits to be cancelled."""
        if not isinstance(step, Return | Fail):
            await self._scheduler.turn(_OTHER_STEPS)
            await self._unless_ended(key)
            return
        first = _FAILS if isinstance(step, Fail) else _RETURNS
        await self._scheduler.turn(first + position)
        flow = StepKey(key.visits[:-1])
        decision = Decision(flow.at("end"), Identity())
        recorded = self._journal.recall(decision)
        if recorded not in (None, step.name):
            # The recorded winner stands, unless the replay no longer gets to it.
            await self._scheduler.turn(AFTER_RESULTS - 1)
        await self._unless_ended(key)
        if recorded != step.name:
            self._journal.remember(decision, step.name)
        self._winners[flow] = key
        self.cut_off += ((e, key) for k, e in self._acting.items() if k.is_within(flow))

    async def perform(self, effect: Effect[R]) -> R:
        if not acts(effect):
            return await self._inner.perform(effect)
        await self._unless_ended(effect.key)
        self._acting[effect.key] = effect
        try:
            return await self._inner.perform(effect)
        finally:
            del self._acting[effect.key]

    async def _unless_ended(self, key: StepKey) -> None:
        if self.has_ended(key):
            await asyncio.Event().wait()

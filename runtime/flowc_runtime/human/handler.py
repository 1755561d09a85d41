"""The effect handler that asks people, and stops the clocks while they think."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar, cast

from flowc_runtime.core.effects import Ask, CanAsk, Effect, Effects, Timer
from flowc_runtime.core.errors import Waiting
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.scheduler import AT_REST, Scheduler
from flowc_runtime.core.tasks import Group
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.human.asker import Asker, CheckedAsker
from flowc_runtime.human.timers import Timers

R = TypeVar("R")


class HumanInput:
    def __init__(
        self,
        inner: Effects,
        preset: PresetAnswers,
        scheduler: Scheduler,
        asker: Asker | None = None,
        late_answer: Callable[[Ask], Awaitable[str | None]] | None = None,
    ) -> None:
        """Without an `asker`, `late_answer` is awaited until the run comes to rest."""
        self._late_answer = late_answer
        self._inner, self._preset = inner, preset
        self._scheduler = scheduler
        self._asker = CheckedAsker(asker) if asker else None
        self._open: dict[StepKey, Ask] = {}
        self._claims: dict[StepKey, Ask] = {}
        self._granted: dict[StepKey, str | None] = {}
        self._contested: set[str] = set()
        self._timers = Timers()

    async def perform(self, effect: Effect[R]) -> R:
        match effect:
            case Ask():
                return cast(R, await self._ask(effect))
            case Timer():
                await self._timers.wait(effect)
                return cast(R, None)
            case CanAsk():
                prepared = self._preset.has_ahead(effect.path[-1])
                return cast(R, prepared or self._asker is not None)
        return await self._inner.perform(effect)

    async def _ask(self, ask: Ask) -> str | None:
        self._open[ask.key] = ask
        with self._timers.asking(ask.key):
            try:
                answer = await self._answer(ask)
            except asyncio.CancelledError:
                del self._open[ask.key]
                raise
        if answer is None and not ask.optional:
            raise Waiting([ask])
        del self._open[ask.key]
        return answer

    async def _answer(self, ask: Ask) -> str | None:
        answer = self._preset.take_pinned(ask)
        if answer is None and self._preset.may_have_twins(ask):
            answer = await self._claim(ask)
        elif answer is None:
            answer = self._preset.take_ahead(ask)
        if answer is None and self._asker:
            with self._scheduler.outside():
                return await self._asker.ask(replace(ask, id=ask.name))
        if answer is None and self._late_answer and not ask.optional:
            async with Group[str | None]() as group:
                group.start(self._late_answer(ask))
                group.start(self._scheduler.turn(AT_REST + 1))
                first = await group.next()
            return first.result() if first else None
        return answer

    async def _claim(self, ask: Ask) -> str | None:
        """An answer that two questions could take goes to neither, not to the faster."""
        if not self._preset.has_ahead(ask.name):
            return None
        self._claims[ask.key] = ask
        try:
            await self._scheduler.turn(AT_REST)
            if ask.key in self._claims:
                self._settle_claims()
            return self._granted.pop(ask.key)
        finally:
            self._claims.pop(ask.key, None)

    def _settle_claims(self) -> None:
        """All at once, before any answer lets the run go on."""
        namesakes = Counter(ask.name for ask in self._open.values())
        self._contested |= {name for name, count in namesakes.items() if count > 1}
        for key, ask in self._claims.items():
            is_alone = ask.name not in self._contested
            self._granted[key] = self._preset.take_ahead(ask) if is_alone else None
        self._claims.clear()

"""The effects wrapper that asks people, and stops the clocks while they think."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

from flowc_runtime.core.effects import Ask, CanAsk, Effect, Effects, Timer
from flowc_runtime.core.errors import RunFailed, Waiting
from flowc_runtime.core.tasks import SETTLING_TURNS
from flowc_runtime.human.answers import PresetAnswers, chosen
from flowc_runtime.human.timers import Timers
from flowc_runtime.user_code.calls import Raised, in_thread

R = TypeVar("R")

Asker = Callable[[Ask], str | None | Awaitable[str | None]]
"""Gives the answer, or None to leave the question waiting."""


class HumanInput:
    def __init__(
        self,
        inner: Effects,
        sheet: PresetAnswers,
        asker: Asker | None = None,
        *,
        demo: bool = False,
    ) -> None:
        """In a demo, `inner` makes up the answers that are not on the sheet."""
        self._inner, self._sheet, self._asker, self._demo = inner, sheet, asker, demo
        self.unanswered: dict[str, Ask] = {}
        self.answered: set[str] = set()
        self._contested: set[str] = set()
        self._timers = Timers()
        self._one_at_a_time = asyncio.Lock()
        self._busy = 0
        self._idle = asyncio.Event()

    async def perform(self, effect: Effect[R]) -> R:
        if isinstance(effect, Ask):
            return cast(R, await self._ask(effect))
        if isinstance(effect, Timer):
            await (self._inner.perform if self._demo else self._timers.wait)(effect)
            return cast(R, None)
        if isinstance(effect, CanAsk) and not self._demo:
            prepared = self._sheet.has_ahead(effect.path[-1])
            return cast(R, prepared or self._asker is not None)
        self._busy += 1
        try:
            return await self._inner.perform(effect)
        finally:
            self._busy -= 1
            if not self._busy:
                self._idle.set()

    async def _ask(self, ask: Ask) -> str | None:
        self.unanswered[ask.key] = ask
        with self._timers.asking(ask.key):
            answer = self._sheet.pinned(ask)
            if answer is None and self._sheet.has_ahead(ask.name):
                answer = await self._given_ahead(ask)
            if answer is None and self._demo:
                answer = await self._inner.perform(ask)
            elif answer is None and self._asker:
                answer = await self._put(self._asker, ask)
        if answer is None and not ask.optional:
            raise Waiting([ask])
        del self.unanswered[ask.key]
        self.answered.add(ask.key)
        return answer

    async def _given_ahead(self, ask: Ask) -> str | None:
        """An answer that two questions could claim goes to neither, not to the faster."""
        patient, quiet_turns = self._sheet.may_have_twins(ask), 0
        while quiet_turns < SETTLING_TURNS:
            quiet_turns += 1
            await asyncio.sleep(0)
            if patient and self._busy:
                self._idle.clear()
                await self._idle.wait()
                quiet_turns = 0
        if sum(other.name == ask.name for other in self.unanswered.values()) > 1:
            self._contested.add(ask.name)
        return None if ask.name in self._contested else self._sheet.take_ahead(ask)

    async def _put(self, asker: Asker, ask: Ask) -> str | None:
        ask = replace(ask, id=ask.name)
        try:
            answer: Any
            if inspect.iscoroutinefunction(asker):
                answer = asker(ask)
            else:
                async with self._one_at_a_time:
                    answer = await in_thread(lambda: asker(ask))
            if inspect.isawaitable(answer):
                answer = await answer
        except Raised as error:
            raise RunFailed(f"asking {ask.name} failed: {error}") from error.error
        except Exception as error:
            raise RunFailed(f"asking {ask.name} failed: {Raised(error)}") from error
        if answer is None:
            return None
        if not isinstance(answer, str) or chosen(answer, ask.choices) is None:
            wanted = " or ".join(ask.choices) or "text"
            raise RunFailed(
                f"the answer to {ask.name} must be {wanted}, not {answer!r}"
            )
        return chosen(answer, ask.choices)

"""Counts what a workflow spends, and holds it to its limits."""

from __future__ import annotations

import asyncio

from flowc_runtime.core.effects import Effects, ModelCall, Reply
from flowc_runtime.core.errors import LimitReached
from flowc_runtime.core.journal import Journal
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.definitions.usage import Usage


class OverLimit(LimitReached):
    def __init__(self, meter: Meter, message: str, blamed: tuple[StepKey, ...] = ()):
        super().__init__(message, blamed=blamed)
        self.meter = meter


class Meter:
    """A sub-workflow has a meter of its own, which also charges the outer one.

    The outermost starts from all that the run has ever paid for, so a replayed call
    adds nothing there. No meter refuses a call that is recorded.
    """

    def __init__(
        self, limits: Limits, outer: Meter | Effects, journal: Journal | None = None
    ) -> None:
        """`journal` is for the outermost."""
        self._limits, self._outer, self._journal = limits, outer, journal
        self.usage = journal.spent if journal else Usage()
        self._begun, self._replayed_tokens = self.usage.model_calls, 0
        self._slots = None
        if limits.max_parallel:
            self._slots = asyncio.Semaphore(limits.max_parallel)

    async def call(self, call: ModelCall, recorded: bool) -> Reply:
        if self._slots is None:
            return await self._charge(call, recorded)
        async with self._slots:
            return await self._charge(call, recorded)

    def check_tokens(self, recorded: bool) -> None:
        """After a call, which the outer meters were charged for as well."""
        if isinstance(self._outer, Meter):
            self._outer.check_tokens(recorded)
        replaying = recorded and self._journal
        self._require(
            self._replayed_tokens if replaying else self.usage.total_tokens, 0
        )

    def _require(self, spent: int, needed: int) -> None:
        most = self._limits.max_total_tokens
        if most is not None and spent + needed > most:
            message = f"limits.maxTotalTokens ({most}) is reached: {spent} were used"
            raise OverLimit(self, message)

    async def _charge(self, call: ModelCall, recorded: bool) -> Reply:
        if recorded and self._journal:
            reply = await self._pass_on(call, recorded)
            self._replayed_tokens += reply.input_tokens + reply.output_tokens
            return reply
        if not recorded:
            await self._admit(call)
        self._begun += 1
        reply = await self._pass_on(call, recorded)
        self.usage = self.usage.plus_call(
            reply.input_tokens, reply.output_tokens, reply.cached_tokens
        )
        return reply

    async def _admit(self, call: ModelCall) -> None:
        if self._journal:
            # A limit that is used up must not cut the replay of other branches short.
            await self._journal.until_replayed(call)
        most = self._limits.max_model_calls
        if most is not None and self._begun >= most:
            message = f"limits.maxModelCalls ({most}) is reached at {call.step}"
            raise OverLimit(self, message)
        self._require(self.usage.total_tokens, 1)

    async def _pass_on(self, call: ModelCall, recorded: bool) -> Reply:
        if isinstance(self._outer, Meter):
            return await self._outer.call(call, recorded)
        return await self._outer.perform(call)

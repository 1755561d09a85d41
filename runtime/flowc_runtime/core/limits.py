"""Counts what a workflow spends, and holds it to its limits."""

from __future__ import annotations

import asyncio

from flowc_runtime.core.effects import Effects, ModelCall, Reply
from flowc_runtime.core.errors import LimitReached
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.definitions.usage import Usage


class OverLimit(LimitReached):
    def __init__(self, meter: Meter, message: str, blamed: tuple[str, ...] = ()):
        super().__init__(message, blamed=blamed)
        self.meter = meter


class Meter:
    """A sub-workflow has a meter of its own, which also charges the outer one."""

    def __init__(self, limits: Limits, door: Effects | Meter) -> None:
        self._limits, self._door = limits, door
        self._begun = self._calls = self._input = self._output = self._cached = 0
        self._slots = None
        if limits.max_parallel:
            self._slots = asyncio.Semaphore(limits.max_parallel)

    @property
    def usage(self) -> Usage:
        return Usage(self._calls, self._input, self._output, self._cached)

    async def perform(self, call: ModelCall) -> Reply:
        if self._slots is None:
            return await self._charge(call)
        async with self._slots:
            return await self._charge(call)

    def check_tokens(self) -> None:
        """After a call, which the outer meters were charged for as well."""
        if isinstance(self._door, Meter):
            self._door.check_tokens()
        self._require_tokens(0)

    def _require_tokens(self, needed: int) -> None:
        most, spent = self._limits.max_total_tokens, self._input + self._output
        if most is not None and spent + needed > most:
            message = f"limits.maxTotalTokens ({most}) is reached: {spent} were used"
            raise OverLimit(self, message)

    async def _charge(self, call: ModelCall) -> Reply:
        if self._begun == self._limits.max_model_calls:
            step = "/".join(call.path)
            message = f"limits.maxModelCalls ({self._begun}) is reached at {step}"
            raise OverLimit(self, message)
        self._require_tokens(1)
        self._begun += 1
        reply = await self._door.perform(call)
        self._calls += 1
        self._input += reply.input_tokens
        self._output += reply.output_tokens
        self._cached += reply.cached_tokens
        return reply

"""What one command has paid, and its `--max-cost`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from flowc_runtime.core.effects import Effect, Effects, ModelCall, Reply
from flowc_runtime.core.errors import LimitReached
from flowc_runtime.definitions.usage import Usage, exact_dollars

R = TypeVar("R")


class CostReached(LimitReached):
    def __init__(self) -> None:
        super().__init__("--max-cost was reached")


class Spending:
    def __init__(self, max_cost: float | None) -> None:
        self.paid = Usage()
        self.was_reached = False
        self._max_cost = max_cost
        self._running = 0
        self._highest_cost = 0.0
        self._ended = asyncio.Condition()

    @asynccontextmanager
    async def admitted(self) -> AsyncIterator[Account]:
        """Waits until a run fits beside those under way. Raises `CostReached`."""
        account = Account(self)
        if self._max_cost is None:
            yield account
            return
        async with self._ended:
            await self._ended.wait_for(lambda: self._has_room() or not self._running)
            if self.was_reached or not self._has_room():
                self.was_reached = True
                raise CostReached
            self._running += 1
        try:
            yield account
        finally:
            self._running -= 1
            self._highest_cost = max(self._highest_cost, account.cost)
            async with self._ended:
                self._ended.notify_all()

    def check(self) -> None:
        """Before each call, for a run that turns out dearer than any before it."""
        if self._max_cost is not None and (self.paid.cost_usd or 0) >= self._max_cost:
            self.was_reached = True
            raise CostReached

    def _has_room(self) -> bool:
        """Until one run has shown what they cost, they go one at a time."""
        if not self._highest_cost:
            return not self._running
        needed = (self.paid.cost_usd or 0) + (self._running + 1) * self._highest_cost
        return exact_dollars(needed) <= (self._max_cost or 0)


@dataclass
class Account:
    """One run's part of the spending."""

    spending: Spending
    calls: int = 0
    cost: float = 0.0

    def add(self, usage: Usage) -> None:
        self.spending.paid += usage
        self.calls += usage.model_calls
        self.cost += usage.cost_usd or 0


class Charged:
    """The effect handler that counts the replies which are really paid for."""

    def __init__(self, inner: Effects, account: Account) -> None:
        self._inner = inner
        self._account = account

    async def perform(self, effect: Effect[R]) -> R:
        lost = effect.lost_replies if isinstance(effect, ModelCall) else []
        if isinstance(effect, ModelCall):
            self._account.spending.check()
        try:
            result = await self._inner.perform(effect)
        finally:
            for usage in lost:
                self._account.add(usage)
        if isinstance(result, Reply):
            self._account.add(result.usage)
        return result

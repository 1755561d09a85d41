"""The queue that all calls to one model at one provider go through."""

from __future__ import annotations

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from flowc_runtime.providers.capacity import Capacity, Permit
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.rate_limit_headers import Quota

PATIENCE_SECONDS = 300.0
"""How long a provider may go without any success before nothing waits for it."""

_TROUBLE_LAPSES_SECONDS = 60.0
_LONGEST_SLEEP_SECONDS = 0.5

OnWait = Callable[[Literal["rate_limit", "requests_per_minute"]], None]


class WaitTooLong(Exception):
    """The message is the provider's last word on its limit."""


class RateLimiter:
    def __init__(self) -> None:
        self._capacity = Capacity()
        self._queue = asyncio.Lock()
        self._ceilings: defaultdict[float, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting = 0
        self._released = asyncio.Event()
        self._failing_since: float | None = None
        self._trouble_lapses_at = -math.inf
        self._last_refusal = "the provider's rate limit is used up"

    async def acquire(
        self, per_minute: float | None, longest_wait: float | None, on_wait: OnWait
    ) -> Permit:
        """Waits for a request's turn. The permit must be given to `release`.

        `longest_wait` bounds the wait for the provider, and not that for `per_minute`.
        """
        if per_minute is None:
            return await self._take_turn(longest_wait, on_wait)
        # Calls queue apart for a ceiling, so that it holds up no run that has none.
        ceiling = self._ceilings[per_minute]
        if ceiling.locked():
            on_wait("requests_per_minute")
        async with ceiling:
            if (wait := self._capacity.last_sent_at + 60 / per_minute - _now()) > 0:
                on_wait("requests_per_minute")
                await asyncio.sleep(wait)
            return await self._take_turn(longest_wait, on_wait)

    def release(self, permit: Permit) -> None:
        self._capacity.release(permit)
        self._released.set()

    def succeeded(self, permit: Permit, quota: Quota | None) -> None:
        self._failing_since = None
        self._capacity.succeeded(permit, quota, _now())

    def failed(self, permit: Permit, error: ProviderError) -> None:
        """Takes a 429 or an outage."""
        now = _now()
        if self._failing_since is None or permit.sent_at > self._trouble_lapses_at:
            self._failing_since = now
        self._trouble_lapses_at = now + (error.wait or 0) + _TROUBLE_LAPSES_SECONDS
        if error.kind == "rate limit":
            self._last_refusal = str(error)
            self._capacity.refused(permit, error.wait, now)

    @property
    def pause(self) -> float:
        """The seconds until any request may leave."""
        return max(0, self._capacity.paused_until - _now())

    @property
    def has_given_up(self) -> bool:
        since, now = self._failing_since, _now()
        if since is None or now > self._trouble_lapses_at:
            return False
        return now - since >= PATIENCE_SECONDS

    async def _take_turn(self, longest_wait: float | None, on_wait: OnWait) -> Permit:
        now = _now()
        if not self._waiting and self._capacity.next_at(now) <= now:
            return self._capacity.send(now)
        if longest_wait is not None and self.pause > longest_wait:
            raise WaitTooLong(self._last_refusal)
        on_wait("rate_limit")
        self._waiting += 1
        try:
            async with asyncio.timeout(longest_wait), self._queue:
                while (wait := self._capacity.next_at(now := _now()) - now) > 1e-6:
                    if self.has_given_up:
                        raise WaitTooLong(self._last_refusal)
                    self._released.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(wait, _LONGEST_SLEEP_SECONDS)):
                            await self._released.wait()
                return self._capacity.send(now)
        except TimeoutError:
            raise WaitTooLong(self._last_refusal) from None
        finally:
            self._waiting -= 1


def _now() -> float:
    return asyncio.get_running_loop().time()

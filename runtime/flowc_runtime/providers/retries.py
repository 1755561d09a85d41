"""One model call, tried until it has a whole reply or has failed for good."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from flowc_runtime import events
from flowc_runtime.core.effects import Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.providers import compatibility
from flowc_runtime.providers.apis import APIS
from flowc_runtime.providers.capacity import Permit
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.files import refusal
from flowc_runtime.providers.limiter import PATIENCE_SECONDS, RateLimiter, WaitTooLong
from flowc_runtime.providers.request import Request

if TYPE_CHECKING:
    from flowc_runtime.providers.client import ModelClient

DEFAULT_RETRIES = 2
FIRST_WAIT = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_OUTAGE_BACKOFF = 8.0
LONGEST_WAIT_BEFORE_FALLBACK = 3.0
# While other calls succeed, one that is too large for the limit would wait for ever.
MOST_REFUSALS, LONGEST_REFUSED_SECONDS = 20, 1800.0

_GAVE_UP = f"No call has succeeded in {PATIENCE_SECONDS / 60:g} minutes"


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    retries: int | None = None
    """The spec's own `retryAttempts`."""
    requests_per_minute: float | None = None
    on_lost_reply: Callable[[Reply], str | None] = lambda reply: None
    """Takes a try that was paid for in vain. Gives the limit that forbids another."""


async def complete(
    client: ModelClient, limiter: RateLimiter, request: Request, policy: RetryPolicy
) -> Reply:
    """Raises `EffectFailed`."""
    for file in request.files:
        if reason := refusal(file, request.endpoint):
            raise EffectFailed(reason)
    try:
        return await _Attempts(client, limiter, request, policy).run()
    except ProviderError as error:
        failure = EffectFailed(request.mask(str(error)))
        failure.retryable = error.retryable
        raise failure from None


class _Attempts:
    def __init__(
        self,
        client: ModelClient,
        limiter: RateLimiter,
        request: Request,
        policy: RetryPolicy,
    ) -> None:
        self._client, self._limiter = client, limiter
        self._request, self._policy = request, policy
        self._failures = self._retries_used = 0
        self._outage_began: float | None = None
        self._first_refused: float | None = None
        self._waits_for: str | None = None

    async def run(self) -> Reply:
        request, known = self._request, self._client.adjustments
        call = request.call
        # A model that cannot stop thinking may still take a level, so each is its own.
        kind = request.model, call.thinking, call.thinking_tokens, bool(call.tools)
        request.adjustments = known.get(kind, request.adjustments)
        while True:
            permit = await self._turn()
            try:
                body = APIS[request.api].build_request(request)
                reply, quota = await self._client.send(
                    request, {**body, **request.endpoint.extra_body}
                )
                self._limiter.succeeded(permit, quota)
                break
            except ProviderError as error:
                if error.retryable:
                    wait = self._wait_after(error, permit)
                elif adjusted := compatibility.adjust(request, body, error):
                    self._check_limits(error)
                    request.adjustments = adjusted
                    continue
                else:
                    raise
            finally:
                self._limiter.release(permit)
            await asyncio.sleep(wait)
        if not (request.adjustments or request.withheld_files or call.thinking_tokens):
            return reply
        known[kind] = compatibility.lasting(request.adjustments)
        return replace(reply, warnings=compatibility.warnings(request, body))

    async def _turn(self) -> Permit:
        request = self._request
        longest = LONGEST_WAIT_BEFORE_FALLBACK if request.call.has_fallback else None
        try:
            permit = await self._limiter.acquire(
                self._policy.requests_per_minute, longest, self._report_wait
            )
        except WaitTooLong as error:
            gave_up = f". {_GAVE_UP}" if self._limiter.has_given_up else ""
            raise ProviderError(f"{error}{gave_up}", "rate limit") from None
        if self._waits_for:
            self._waits_for = None
            request.emit(events.ModelResumed(request.step, str(request.call.key)))
        return permit

    def _report_wait(
        self, reason: Literal["rate_limit", "requests_per_minute", "outage"]
    ) -> None:
        request = self._request
        if reason != self._waits_for:
            self._waits_for, key = reason, str(request.call.key)
            request.emit(events.ModelWaiting(request.step, key, request.model, reason))

    def _wait_after(self, error: ProviderError, permit: Permit) -> float:
        """How long to sleep before the next try. Raises if there is to be none."""
        request, limiter = self._request, self._limiter
        self._failures += 1
        if error.wait is not None and error.wait > PATIENCE_SECONDS:
            asked = f"It asks for a wait of {error.wait:.0f} s"
            raise ProviderError(f"{error}. {asked}", error.kind)
        if error.kind != "broken reply":
            limiter.failed(permit, error)
        self._client.has_answered |= error.kind in ("rate limit", "busy")
        has_fallback = request.call.has_fallback
        if has_fallback and (error.wait or 0) > LONGEST_WAIT_BEFORE_FALLBACK:
            raise error
        waits_out = not has_fallback and self._waits_out(error)
        if not waits_out:
            self._use_retry(error)
        self._check_limits(error)
        if error.kind == "rate limit":
            # The limiter holds the pause, for this call and for all others.
            shown, wait = error.wait or round(limiter.pause, 2), 0.0
        elif error.wait:
            shown = wait = error.wait
        else:
            longest = LONGEST_OUTAGE_BACKOFF if waits_out else LONGEST_BACKOFF
            backoff = min(FIRST_WAIT * 2 ** min(self._failures - 1, 16), longest)
            shown = wait = round(backoff * random.uniform(0.75, 1.25), 2)
        key, reason = str(request.call.key), request.mask(str(error))
        request.emit(events.ModelRetried(request.step, key, reason, shown))
        if waits_out and error.kind != "rate limit":
            self._report_wait("outage")
        return wait

    def _check_limits(self, error: ProviderError) -> None:
        lost = self._request.lost
        if lost and (limit := self._policy.on_lost_reply(lost.pop())):
            raise ProviderError(f"{error}. It is not tried again, since {limit}")

    def _waits_out(self, error: ProviderError) -> bool:
        if error.kind == "broken reply" or self._limiter.has_given_up:
            return False
        now = asyncio.get_running_loop().time()
        if error.kind == "rate limit":
            if self._first_refused is None:
                self._first_refused = now
            is_recent = now - self._first_refused < LONGEST_REFUSED_SECONDS
            return is_recent or self._failures < MOST_REFUSALS
        if self._policy.retries is not None or not self._client.has_answered:
            return False
        # The fault may be this request's own, while others succeed.
        if self._outage_began is None:
            self._outage_began = now
        return now - self._outage_began < PATIENCE_SECONDS

    def _use_retry(self, error: ProviderError) -> None:
        retries = self._policy.retries
        has_waited = self._failures - 1 > self._retries_used
        is_over = self._limiter.has_given_up and retries is None
        if is_over and (has_waited or error.kind == "rate limit"):
            raise ProviderError(f"{error}. {_GAVE_UP}", error.kind)
        if self._retries_used >= (DEFAULT_RETRIES if retries is None else retries):
            tried = f". Tried {self._failures} times" if self._failures > 1 else ""
            raise ProviderError(f"{error}{tried}", error.kind)
        self._retries_used += 1

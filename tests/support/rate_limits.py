"""Providers with limits, on the event loop's clock, and calls made straight to them."""

import asyncio
from collections import deque
from types import SimpleNamespace

from flowc_runtime.core.effects import Message, ModelCall, Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.environment.variables import Address
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.limiter import RateLimiter
from flowc_runtime.providers.request import Request
from flowc_runtime.providers.retries import RetryPolicy, complete

ENDPOINT = Endpoint("p", Address("http://127.0.0.1/v1"), (), "baseUrl", "apiKey")
TRANSIT = 0.003


def now():
    return asyncio.get_running_loop().time()


# A limit takes the number of calls in flight. It gives None, or the wait until it is free.


def at_once(most):
    return lambda in_flight: 1.0 if in_flight >= most else None


def token_bucket(rate, burst):
    bucket = SimpleNamespace(tokens=burst, at=0)

    def limit(_):
        bucket.tokens = min(burst, bucket.tokens + (now() - bucket.at) * rate)
        bucket.at = now()
        if bucket.tokens < 1:
            return (1 - bucket.tokens) / rate
        bucket.tokens -= 1

    return limit


def sliding_window(most, seconds):
    taken = deque([-seconds], maxlen=most)

    def limit(_):
        if len(taken) == most and taken[0] + seconds > now():
            return taken[0] + seconds - now()
        taken.append(now())

    return limit


def fixed_window(most, seconds):
    taken = []

    def limit(_):
        if taken.count(window := now() // seconds) >= most:
            return (window + 1) * seconds - now()
        taken.append(window)

    return limit


class Simulation:
    """Stands in for a `ModelClient`. `fault` may give an error for a request."""

    def __init__(self, limit=lambda _: None, *, says_wait=False, latency=lambda: 0.5):
        self.limit, self.says_wait, self.latency = limit, says_wait, latency
        self.fault = self.quota = lambda: None
        self.has_answered, self.adjustments = False, {}
        self.limiter = RateLimiter()
        self.in_flight = self.refused = 0
        self.sent, self.events = [], []

    async def send(self, request, body):
        self.sent.append(now())
        await asyncio.sleep(TRANSIT)
        if error := self.fault():
            raise error
        if (wait := self.limit(self.in_flight)) is not None:
            self.refused += 1
            await asyncio.sleep(TRANSIT)
            wait = wait if self.says_wait else None
            raise ProviderError("too fast", "rate limit", wait=wait)
        quota = self.quota()
        self.in_flight += 1
        try:
            await asyncio.sleep(self.latency())
        finally:
            self.in_flight -= 1
        self.has_answered = True
        return Reply("ok"), quota

    async def call(self, has_fallback=False, **policy):
        """Gives `ok`, or why the call failed."""
        said = (Message("user", "hi"),)
        call = ModelCall("A#1:turn1", ("A",), "m", said, has_fallback=has_fallback)
        request = Request(call, "m", ENDPOINT, False, False, self.events.append, str)
        try:
            reply = await complete(self, self.limiter, request, RetryPolicy(**policy))
        except EffectFailed as error:
            return str(error)
        return reply.text

    async def fan_out(self, count, parallel=8, **options):
        slots = asyncio.Semaphore(parallel)

        async def item():
            async with slots:
                return await self.call(**options)

        return await asyncio.gather(*(item() for _ in range(count)))

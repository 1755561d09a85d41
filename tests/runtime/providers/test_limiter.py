"""Rate limits and outages, on a virtual clock."""

import asyncio
import random
from functools import partial, wraps
from itertools import pairwise

import pytest

from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.rate_limit_headers import Quota
from support.rate_limits import (
    Simulation,
    at_once,
    fixed_window,
    now,
    sliding_window,
    token_bucket,
)
from support.virtual_time import run_in_virtual_time


def on_virtual_time(test):
    return wraps(test)(lambda **given: run_in_virtual_time(test(**given)))


def until(seconds, kind="outage", wait=None):
    return lambda: ProviderError("down", kind, wait=wait) if now() < seconds else None


async def answered():
    provider = Simulation()
    assert await provider.call() == "ok"
    return provider


@on_virtual_time
async def test_with_no_429_nothing_waits():
    provider = Simulation()
    provider.quota = lambda: Quota(5000, 60)
    await provider.fan_out(400, parallel=200)
    assert len(set(provider.sent)) == 2 and not provider.events


@pytest.mark.parametrize("says_wait", [False, True])
@pytest.mark.parametrize(
    "limit",
    [
        partial(at_once, 5),
        partial(token_bucket, 10, 10),
        partial(sliding_window, 10, 1),
        partial(fixed_window, 10, 1),
    ],
)
@on_virtual_time
async def test_a_fan_out_finds_the_limit(limit, says_wait):
    latency = partial(random.Random(1).uniform, 0.5, 0.51)
    provider = Simulation(limit(), says_wait=says_wait, latency=latency)
    assert await provider.fan_out(200) == ["ok"] * 200
    assert now() <= 1.15 * 20 and provider.refused <= 30


@pytest.mark.parametrize("says_wait", [False, True])
@on_virtual_time
async def test_a_limit_for_each_minute(says_wait):
    provider = Simulation(sliding_window(60, 60), says_wait=says_wait)
    assert await provider.fan_out(600) == ["ok"] * 600
    assert now() <= 1.15 * 600


@on_virtual_time
async def test_a_limit_that_is_lifted_is_forgotten():
    provider = Simulation(token_bucket(1, 2))
    await provider.fan_out(30)
    provider.limit = lambda _: None
    await asyncio.sleep(60)
    began = now()
    await provider.fan_out(200, parallel=200)
    assert now() - began < 1


@on_virtual_time
async def test_no_call_leaves_during_a_wait_that_was_asked_for():
    provider = await answered()
    provider.fault = until(1, "rate limit", wait=30)
    first = asyncio.create_task(provider.call())
    await asyncio.sleep(2)
    assert {*await provider.fan_out(20), await first} == {"ok"}
    assert min(provider.sent[2:]) >= 30.5


@on_virtual_time
async def test_headers_spare_the_429s():
    provider = Simulation(fixed_window(10, 5))
    provider.quota = lambda: Quota(
        10 - sum(at // 5 == now() // 5 for at in provider.sent), 5 - now() % 5
    )
    assert await provider.fan_out(50, parallel=4) == ["ok"] * 50
    assert not provider.refused and now() < 25


@on_virtual_time
async def test_a_ceiling_holds_for_retries_too_and_holds_up_no_other_run():
    provider = Simulation()
    provider.fault = until(3, "rate limit")
    assert await provider.fan_out(6, requests_per_minute=30) == ["ok"] * 6
    assert min(b - a for a, b in pairwise(provider.sent)) >= 1.999
    slow = asyncio.create_task(provider.fan_out(6, requests_per_minute=1))
    await asyncio.sleep(1)
    began = now()
    await provider.call()
    assert now() - began < 1 and await slow == ["ok"] * 6


@pytest.mark.parametrize("kind", ["outage", "rate limit"])
@on_virtual_time
async def test_trouble_is_waited_out_for_five_minutes_in_all(kind):
    provider = await answered()
    provider.fault = until(280, kind)
    assert await provider.fan_out(20) == ["ok"] * 20
    provider.fault, began = until(9999, kind), now()
    first, *others = await provider.fan_out(40)
    assert "No call has succeeded in 5 minutes" in first and "ok" not in others
    assert 300 <= now() - began < 330
    await asyncio.sleep(600)
    provider.fault = until(now() + 100, kind)
    assert await provider.call() == "ok"


@pytest.mark.parametrize("kind", ["outage", "rate limit"])
@on_virtual_time
async def test_a_request_that_always_fails_ends_though_others_succeed(kind):
    provider = await answered()
    provider.latency = lambda: 30
    provider.fault = lambda: (
        ProviderError("down", kind) if asyncio.current_task() is bad else None
    )
    bad = asyncio.create_task(provider.call())
    await provider.fan_out(70, parallel=1)
    assert bad.result().startswith("down. Tried")


@pytest.mark.parametrize(
    "kind, options, tries",
    [
        ("outage", {"retries": 4}, 5),
        ("outage", {"retries": 0}, 1),
        ("outage", {"has_fallback": True}, 3),
        ("rate limit", {"has_fallback": True}, 3),
        ("broken reply", {}, 3),
    ],
)
@on_virtual_time
async def test_what_is_not_waited_out(kind, options, tries):
    provider = await answered()
    provider.fault = until(100, kind)
    assert (await provider.call(**options)).startswith("down")
    assert len(provider.sent) == 1 + tries and now() < 12


@on_virtual_time
async def test_retry_attempts_does_not_bound_a_rate_limit():
    provider = Simulation()
    provider.fault = until(100, "rate limit")
    assert await provider.call(retries=0) == "ok"


@on_virtual_time
async def test_a_server_that_was_never_reached_is_not_waited_for():
    provider = Simulation()
    provider.fault = until(100)
    assert await provider.call() == "down. Tried 3 times" and now() < 2


@on_virtual_time
async def test_a_call_with_a_fallback_joins_no_long_wait():
    provider = Simulation()
    provider.fault = until(1, "rate limit", wait=60)
    assert await provider.fan_out(9, parallel=1, has_fallback=True) == ["down"] * 9
    assert len(provider.sent) == 1 and now() < 1


@on_virtual_time
async def test_cancelled_calls_give_their_places_back():
    provider = Simulation(at_once(2), latency=lambda: 1000)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(provider.fan_out(8), 100)
    provider.latency, began = lambda: 0.5, now()
    assert await provider.fan_out(2) == ["ok"] * 2 and now() - began < 1

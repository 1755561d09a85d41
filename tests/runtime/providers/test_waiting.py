"""The limiter in whole runs, and what the terminal says of it."""

import pytest

from flowc_runtime import Agent, Connections, Provider
from flowc_runtime.live import checked_setup
from flowc_runtime.providers.limiter import RateLimiter
from support.live_runs import alone, answer, of_type, replying
from support.model_server import Fail
from support.project import agent, graph

BUSY = Fail(429, "Slow down.", headers={"retry-after-ms": "20"})


def test_a_limiter_is_for_one_address_key_and_model(server, monkeypatch):
    def limiter(name, key, model):
        provider = Provider(name, base_url=server.url, api_key=f"${{{key}}}")
        setup = checked_setup(alone(Agent("A", provider=provider)))
        return shared.limiter(setup.endpoints[provider], model, setup)

    monkeypatch.setenv("OTHER_KEY", "sk-other-0123456789")
    shared = Connections()
    one = limiter("a", "OPENAI_API_KEY", "m")
    assert one is limiter("b", "OPENAI_API_KEY", "m")
    assert one is not limiter("a", "OTHER_KEY", "m")
    assert one is not limiter("a", "OPENAI_API_KEY", "n")


@pytest.mark.parametrize(
    "fault, reason",
    [(Fail(429, headers={"retry-after": "0.3"}), "rate_limit"), (Fail(503), "outage")],
)
def test_a_wait_has_a_start_and_an_end(server, fault, reason):
    events = []
    replying(server, fault, "ok", events=events)
    assert [event.type for event in events if event.type.startswith("model_")] == [
        f"model_{what}"
        for what in ("called", "retried", "waiting", "resumed", "replied")
    ]
    assert of_type(events, "model_waiting")[0].reason == reason


def test_only_the_last_model_waits(server):
    refusals = iter([BUSY] * 5)
    server.script = lambda request: (
        Fail(429, headers={"retry-after": "200"})
        if request.body["model"] == "first"
        else next(refusals, "ok")
    )
    assert answer(model="first", fallback_models=["last"]) == "ok"


def items(count, **root):
    step = agent("A", forEach="inputs.xs", prompt="{{ item }}", maxParallel=count)
    xs = {"items": "integer", "default": list(range(count))}
    return graph([step], inputs={"xs": xs}, **root)


def test_a_fan_out_is_not_explained_call_by_call(project):
    refusals = iter([BUSY] * 20)
    project.model.script = lambda request: next(refusals, "ok")
    progress = project.run(items(20)).stderr
    assert 1 <= progress.count("Slow down.") <= 2
    assert 1 <= progress.count("for the rate limit of") <= 2


def test_the_lowest_ceiling_around_a_step_holds(project, monkeypatch):
    ceilings, acquire = [], RateLimiter.acquire

    def observed(self, per_minute, *rest):
        ceilings.append(per_minute)
        return acquire(self, per_minute, *rest)

    monkeypatch.setattr(RateLimiter, "acquire", observed)
    claude = {"p": {"baseUrl": project.model.root, "api": "anthropic"}}
    inner = graph([agent("A", provider="p")], providers=claude)
    project.write("inner.yaml", inner | {"limits": {"requestsPerMinute": 9000}})
    steps = [{"name": "Sub", "workflow": "inner.yaml"}]
    project.run(graph([], steps=steps, limits={"requestsPerMinute": 6000.5}))
    assert ceilings == [6000.5] and project.model.requests[0].is_anthropic

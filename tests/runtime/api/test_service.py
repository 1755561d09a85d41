"""What a service needs of a run: its own variables, dependencies, limits and errors."""

import asyncio
import os
from collections import Counter

import pytest

from flowc_runtime import (
    Agent,
    Connections,
    Context,
    Function,
    LimitReached,
    Limits,
    McpServer,
    Question,
    Record,
    RunBusy,
    RunChanged,
    RunNotFound,
    SetupError,
    StepFailed,
    Store,
    StoreError,
    Waiting,
    events,
)
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.live import checked_setup
from flowc_runtime.plugins import SearchPlugin
from support.flows import workflow_of
from support.live_runs import KEY, alone, calling
from support.model_server import Fail, Say, in_turn


def whoami(context: Context[str]) -> str:
    """Who is asking."""
    context.emit("asked", context.task)
    return f"{context.deps} at {context.place}"


def key_of(tenant):
    return {"OPENAI_API_KEY": f"sk-tenant-{tenant}-0123456789"}


def test_200_runs_of_20_tenants_share_only_within_a_tenant(server):
    def script(request):
        if not request.results:
            return Say(calls=[("whoami", {})])
        return f"{request.results[0].split()[0]}={request.headers['authorization'].split('-')[2]}"

    server.script, handed_out = script, set()
    workflow = alone(Agent("A", plugins=[whoami]))

    class Watched(Connections):
        def client(self, endpoint, run):
            handed_out.add((client := super().client(endpoint, run), run.deps))
            return client

        def limiter(self, endpoint, model, run):
            handed_out.add((limiter := super().limiter(endpoint, model, run), run.deps))
            return limiter

    async def main():
        async with Watched() as shared:
            return await asyncio.gather(
                *(
                    workflow.run(
                        Record(),
                        env=key_of(n % 20),
                        deps=str(n % 20),
                        connections=shared,
                    )
                    for n in range(200)
                )
            )

    outputs = [result.output for result in asyncio.run(main())]
    assert outputs == [f"{n % 20}={n % 20}" for n in range(200)]
    assert len(handed_out) == len({shared for shared, _ in handed_out}) == 40


def test_servers_are_shared_by_their_resolved_settings_and_idle_ones_are_closed(server):
    settings = McpServer("s", command="never-started", env={"WHO": "${WHO}"})
    workflow = alone(Agent("A", mcp_servers=[settings]))

    async def main():
        def held(who, run):
            setup = checked_setup(workflow, variables=Snapshot({"WHO": who}))
            return shared.server(setup.launches[settings], run)

        async with Connections(idle_servers=1) as shared:
            a, b, c = (held(who, who) for who in "abc")
            assert len({a, b, c}) == 3 and held("a", "another") is a
            for run in "abc":
                shared.release(run)
            await asyncio.sleep(0)
            assert held("a", 1) is a and held("c", 1) is c and held("b", 1) is not b
            with pytest.raises(Exception, match="has been shut down"):
                await b.tools()

    asyncio.run(main())


def test_tenants_share_no_server_even_if_its_settings_are_the_same(server):
    settings = McpServer("memory", command="never-started")
    workflow = alone(Agent("A", mcp_servers=[settings]))

    async def main():
        async with Connections() as shared:
            setups = (
                checked_setup(workflow, variables=Snapshot(key_of(t))) for t in "aba"
            )
            return [shared.server(setup.launches[settings], setup) for setup in setups]

    a, b, again = asyncio.run(main())
    assert a is again and a is not b


def test_variables_are_read_when_the_call_is_made(server, monkeypatch):
    workflow, env = alone(Agent("A")), key_of("given")
    stream, run = workflow.stream(Record()), workflow.run(Record(), env=env)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-later")
    env["OPENAI_API_KEY"] = "sk-changed"

    async def main():
        [event async for event in stream]
        await run

    asyncio.run(main())
    keys = [request.headers["authorization"] for request in server.requests]
    assert keys == [f"Bearer {KEY}", "Bearer sk-tenant-given-0123456789"]
    assert asyncio.iscoroutinefunction(workflow.run)


def test_built_in_plugins_read_the_runs_variables(server):
    server.routes["/search"] = lambda r: {
        "results": [{"url": r.headers["authorization"][-1]}]
    }
    server.script = calling([("web_search", {"query": "q"})])
    env = {"TAVILY_API_KEY": "tvly-0123456789-Z", "TAVILY_BASE_URL": server.root}
    workflow = alone(Agent("A", plugins=[SearchPlugin]))
    assert workflow.run_sync(Record(), env=env).output == '["Untitled\\nZ"]'


def test_the_runs_key_and_the_one_that_it_hides_are_masked(server):
    server.script = lambda r: Fail(
        401, f"{r.headers['authorization']} {os.environ['OPENAI_API_KEY']}"
    )
    with pytest.raises(StepFailed, match=r"Bearer \*\*\* \*\*\*"):
        alone(Agent("A")).run_sync(Record(), env=key_of("a"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": {"OPENAI_API_KEY": None}}, "must be text, not NoneType"),
        ({"env": ["A=b"]}, "env must be a mapping"),
        ({"deps": None}, r"whoami\(context\) needs dependencies"),
        ({"limits": {"max_model_calls": 1}}, "must be a Limits"),
        ({"limits": Limits(max_total_tokens=0)}, "whole number above 0"),
        (
            {"limits": Limits(max_cost_usd=1), "model": "local"},
            "needs the price of local",
        ),
        ({"temporal": "127.0.0.1:1", "env": {"A": "b"}}, "takes no env or deps"),
    ],
)
def test_a_bad_option_is_refused_before_any_call(server, options, message):
    with pytest.raises(SetupError, match=message):
        alone(Agent("A", plugins=[whoami])).run_sync(
            Record(), **{"deps": "d"} | options
        )
    assert not server.requests


def gated():
    ask, agent = Question("Gate"), Agent("A", plugins=[whoami])

    async def flow(run):
        await run.agent(agent)
        await run.ask(ask, "Go?")
        return await run.agent(agent)

    return workflow_of(flow, agent, ask, limits=Limits(max_model_calls=9))


def test_a_resume_takes_new_deps_and_needs_the_variables_again(server, tmp_path):
    server.script, store, heard = calling([("whoami", {})]), Store(tmp_path), []
    own = {"store": store, "deps": "THE-DEPS-AT-FIRST"}
    with pytest.raises(Waiting):
        gated().run_sync(Record(), run_id="r", env=key_of("a"), **own)
    own |= {"deps": "later", "answers": {"Gate": "yes"}, "on_event": heard.append}
    with pytest.raises(RunChanged, match="its own OPENAI_API_KEY"):
        asyncio.run(gated().resume("r", **own))
    result = asyncio.run(gated().resume("r", env=key_of("rotated"), **own))
    assert result.output == '["later at A#2:turn1.call0"]'
    assert [(e.place, e.data) for e in heard if e.type == "custom"] == [
        ("A#1:turn1.call0", "THE-TASK"),
        ("A#2:turn1.call0", "THE-TASK"),
    ]
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*.sqlite"))
    assert b"sk-tenant" not in kept


def test_limits_only_tighten_and_hold_for_a_resume(server, tmp_path):
    server.script, own = calling([("whoami", {})]), {
        "store": Store(tmp_path),
        "deps": "d",
    }
    with pytest.raises(Waiting):
        gated().run_sync(Record(), run_id="r", limits=Limits(max_model_calls=3), **own)
    with pytest.raises(LimitReached, match=r"maxModelCalls \(3\)"):
        asyncio.run(gated().resume("r", answers={"Gate": "yes"}, **own))
    server.script = lambda request: Say(calls=[("whoami", {})])
    with pytest.raises(LimitReached, match=r"maxModelCalls \(9\)"):
        asyncio.run(gated().resume("r", limits=Limits(max_model_calls=99), **own))


def test_limits_reach_requests_per_minute(server):
    server.script, heard = calling([("whoami", {})]), []
    limits = Limits(requests_per_minute=1)

    def hear(event):
        if isinstance(event, events.ModelWaiting):
            heard.append(event.reason)
            raise TimeoutError

    with pytest.raises(TimeoutError):
        gated().run_sync(Record(), deps="d", limits=limits, on_event=hear)
    assert heard == ["requests_per_minute"]


@pytest.mark.parametrize(
    ("reply", "retryable"),
    [
        (Fail(401), False),
        (Fail(429, code="insufficient_quota"), False),
        (Fail(429, headers={"retry-after": "900"}), True),
        (Fail(503), True),
        (Say("late", delay=5), True),
    ],
)
def test_a_failure_says_whether_it_may_pass(server, reply, retryable):
    server.script = lambda request: reply
    seconds = 0.05 if isinstance(reply, Say) else None
    with pytest.raises(StepFailed) as caught:
        alone(Agent("A", timeout_seconds=seconds), retry_attempts=0).run_sync(Record())
    assert caught.value.retryable is retryable


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_functions_own_exception_is_the_cause(tmp_path, is_stored):
    mine = KeyError("mine")

    def boom(_):
        raise mine

    step = Function("F", boom, retries=1)
    workflow = workflow_of(
        lambda run: run.for_each(step, [1], lambda n: run.function(step, n)), step
    )
    with pytest.raises(StepFailed) as caught:
        workflow.run_sync(Record(), store=Store(tmp_path) if is_stored else None)
    assert caught.value.__cause__ is mine and not caught.value.retryable


@pytest.mark.parametrize("error", [OSError(), ValueError(), StepFailed("X", "mine")])
@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        ("run_started", 0),
        ("tool_called", 1),
        ("custom", 1),
        ("text_delta", 2),
        ("run_completed", 2),
    ],
)
def test_an_exception_in_on_event_is_raised_as_it_is(
    server, tmp_path, error, kind, calls
):
    server.script, heard = calling([("whoami", {})]), Counter()

    def hear(event):
        heard[event.type] += 1
        if event.type == kind:
            raise error

    workflow = alone(Agent("A", plugins=[whoami], retries=2, fallback_models=["other"]))
    with pytest.raises(type(error)) as caught:
        workflow.run_sync(
            Record(), deps="d", deltas=True, on_event=hear, store=Store(tmp_path)
        )
    assert caught.value is error and heard[kind] == 1 and len(server.requests) == calls


def test_the_store_tells_its_errors_and_runs_apart(server, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWC_STORE", str(tmp_path))
    store = Store()
    alone(Agent("A")).run_sync(Record(), store=store, run_id="done")
    with pytest.raises(Waiting):
        gated().run_sync(Record(), store=store, run_id="open", deps="d")
    assert [
        run.id for run in Store(tmp_path).runs(status="waiting", workflow="job")
    ] == ["open"]
    assert store.runs(workflow="other") == []
    with pytest.raises(StoreError, match="'done' is no status"):
        store.runs(status="done")
    with pytest.raises(RunNotFound):
        store.info("nope")
    with store.reopen("open"), pytest.raises(RunBusy):
        store.delete("open")


class Score(Record):
    points: int
    note: str


def test_the_last_event_of_a_stream_has_the_typed_result_without_secrets(server):
    server.script = in_turn({"points": 3, "note": KEY})

    async def main():
        workflow = alone(Agent("A", output=Score), output=Score)
        return [event async for event in workflow.stream(Record())][-1]

    last = asyncio.run(main())
    assert last.output == Score(points=3, note="***")
    assert last.as_json()["output"] == {"points": 3, "note": "***"}

import asyncio
import traceback

import pytest

from flowc_runtime import (
    Agent,
    Connections,
    Context,
    Function,
    Question,
    Record,
    RunFailed,
    SetupError,
    Store,
    Waiting,
)
from support.flows import workflow_of
from support.project import API_KEY

A, GATE = Agent("A"), Question("Gate")
HELLO = workflow_of(lambda run: run.agent(A), A)


def test_nothing_is_written_without_a_store_or_in_a_demo(project):
    assert HELLO.run_sync(Record()).output == "hello"
    assert "[demo]" in HELLO.run_sync(Record(), demo=True, store=Store()).output
    assert not list(project.folder.iterdir())


def test_importing_the_runtime_loads_nothing_heavy(project):
    heavy = {"sqlite3", "click", "rich", "openai", "flowc", "flowc_runtime.live"}
    source = f"import sys, flowc_runtime; print({heavy} & set(sys.modules))"
    assert project.call("python", "-c", source).stdout == "set()\n"


def test_stream_keeps_the_callers_listener(project):
    heard = []

    async def main():
        return [event async for event in HELLO.stream(Record(), on_event=heard.append)]

    assert asyncio.run(main()) == heard
    assert "".join(e.text for e in heard if e.type == "text_delta") == "hello"
    assert heard[-1].type == "run_completed"


def test_runs_share_connections_and_a_store(project):
    async def main():
        async with Connections() as connections:
            options = {"connections": connections, "store": Store()}
            await asyncio.gather(*(HELLO.run(Record(), **options) for _ in range(5)))

    asyncio.run(main())
    assert [run.output for run in Store().runs()] == ["hello"] * 5


def test_run_sync_inside_a_loop_says_what_to_use():
    async def main():
        HELLO.run_sync(Record())

    with pytest.raises(SetupError, match="await workflow.run"):
        asyncio.run(main())


@pytest.mark.parametrize(
    "inputs, options, words",
    [
        ({"ticket": "x"}, {}, r"takes its own module's Record\(\), not dict"),
        (Record(), {"modle": "m"}, "unknown option modle; the options are answers, "),
        (Record(), {"store": ".flowc"}, r"such as Store\('.flowc'\)"),
    ],
)
def test_a_wrong_call_is_explained(project, inputs, options, words):
    with pytest.raises(SetupError, match=words):
        HELLO.run_sync(inputs, **options)


def test_resuming_needs_a_store():
    with pytest.raises(SetupError, match=r"store=Store\(\)"):
        asyncio.run(HELLO.resume("r1"))


def test_a_secret_is_in_no_raised_error(project):
    async def flow(run):
        return {}[API_KEY]

    with pytest.raises(RunFailed) as raised:
        workflow_of(flow).run_sync(Record())
    printed = "".join(traceback.format_exception(raised.value))
    assert "***" in printed and API_KEY not in printed

    with pytest.raises(Waiting) as raised:
        workflow_of(lambda run: run.ask(GATE, API_KEY), GATE).run_sync(Record())
    assert API_KEY not in repr(raised.value.questions)


def test_a_functions_own_events_are_replayed(project):
    calls, heard = [], []

    def announce(value, context: Context):
        calls.append(value)
        context.output({"early": value})

    step = Function("Announce", announce)

    async def flow(run):
        await run.function(step, "x")
        return await run.ask(GATE, "more?")

    workflow = workflow_of(flow, step, GATE)
    with pytest.raises(Waiting):
        workflow.run_sync(Record(), store=Store(), run_id="r1")
    options = {"answers": {"Gate": "no"}, "on_event": heard.append}
    asyncio.run(workflow.resume("r1", store=Store(), **options))
    assert [e.value for e in heard if e.type == "output"] == [{"early": "x"}]
    assert [e.data["type"] for e in Store().events("r1")].count("output") == 1
    assert calls == ["x"]


def test_a_run_of_one_member_is_not_recorded(project):
    member = HELLO.as_agent().member(HELLO.steps[0].name)
    with pytest.raises(SetupError, match="leave out `store`"):
        asyncio.run(member.run("now", store=Store()))

import asyncio
import os

import pytest

from flowc_runtime import (
    LimitReached,
    Limits,
    RunBusy,
    RunNotFound,
    SetupError,
    StepFailed,
    Store,
    Waiting,
)
from support.model_server import Fail, in_turn
from support.project import agent, graph, wait_for


def test_runs_turns_lists_and_reports(project, cluster):
    gate, name = {"name": "Gate", "ask": "Sure?"}, f"job-{os.urandom(4).hex()}"
    spec = graph(
        ["A", agent("B", output={"n": "integer"})],
        "A>Gate Gate>B",
        steps=[gate],
        name=name,
    )
    module = project.module(spec)
    workflow, there, yes = (
        module.workflow,
        {"temporal": cluster.address},
        {"Gate": "yes"},
    )
    cluster.worker()
    waits = []
    project.model.script = lambda r: {"n": len(r.messages)} if r.schema else "THE-FIRST"

    async def a_failed_turn_is_left_behind(chat):
        project.model.script = in_turn(Fail(400), "again")
        with pytest.raises(StepFailed) as failed:
            await chat.send("Four")
        with pytest.raises(Waiting) as waiting:
            await chat.send("Five")
        with pytest.raises(SetupError, match="left behind by the conversation c"):
            await workflow.resume(failed.value.run_id, **there)
        waits.append(waiting.value.run_id)

    async def main():
        with pytest.raises(Waiting) as waiting:
            await workflow.run(
                module.Inputs(), limits=Limits(max_model_calls=1), **there
            )
        run_id = waiting.value.run_id
        with pytest.raises(LimitReached):
            await workflow.resume(run_id, answers=yes, **there)
        result = await workflow.resume(
            run_id, limits=Limits(max_model_calls=2), **there
        )
        assert result.output.n == 2
        with pytest.raises(RunNotFound):
            await workflow.resume("nope", **there)

        chat = workflow.chat("c", store=Store(), **there)
        assert [e async for e in chat.stream("One", answers=yes)][-1].output.n == 2
        with pytest.raises(Waiting) as waiting:
            await chat.send("Two")
        with pytest.raises(RunBusy):
            await chat.send("Three")
        await workflow.resume(waiting.value.run_id, answers=yes, **there)
        reply = await chat.send("Three", answers=yes)
        assert (reply.output.n, reply.agent) == (6, "B")

        await a_failed_turn_is_left_behind(chat)

        project.model.script = in_turn(Fail(429, headers={"retry-after": "900"}))
        with pytest.raises(StepFailed) as failed:
            await workflow.run(module.Inputs(), **there)
        assert failed.value.retryable
        return run_id

    run_id = asyncio.run(main())
    assert (
        "THE-FIRST" in project.flowc("report", run_id, "-o", "-", *cluster.flags).stdout
    )

    page = project.flowc("report", *waits, "-o", "-", *cluster.flags).stdout
    assert f"flowc resume {waits[0]} --temporal {cluster.address} --answer" in page

    def listed():
        runs = project.flowc("runs", "--json", "--workflow", name, *cluster.flags).json
        return [run["status"] for run in runs]

    wait_for(lambda: listed() == ["failed", "waiting", "failed", *["completed"] * 4])

import asyncio

import pytest

from flowc_runtime import (
    Agent,
    Function,
    Limits,
    Record,
    RunFailed,
    SetupError,
    StepFailed,
    Subworkflow,
    without_none,
)
from flowc_runtime.core.effects import FunctionCall, ListTools, ModelCall, ToolCall
from flowc_runtime.core.errors import EffectFailed, OutcomeUnknown
from flowc_runtime.teams import deep_research
from support.flows import calling, results_in, workflow_of
from support.world import pay, work

A, B, C = map(Agent, "ABC")
PAYER = Agent("Payer", plugins=[pay])


def chain(prompt="old"):
    async def flow(run):
        await run.agent(A)
        return await run.agent(C, await run.agent(B, prompt))

    return workflow_of(flow, A, B, C)


def repeating(failing=""):
    def script(call):
        if call.path[-1] in failing:
            return EffectFailed("as scripted")
        return f"<{call.messages[-1].content}>"

    return script


def interrupt(world, workflow, moment):
    world.interrupt_at = moment
    with pytest.raises(asyncio.CancelledError):
        world.run(workflow)


def fail(world, workflow):
    with pytest.raises(RunFailed):
        world.run(workflow)
    world.clear()


def test_an_edit_redoes_just_what_it_changed(world):
    world.script = repeating(failing="C")
    fail(world, chain("old"))
    world.script = repeating()
    assert world.resume(chain("new")).output == "<<new>>"
    assert world.keys(ModelCall) == ["B#1:turn1", "C#1:turn1"]


def test_replayed_steps_keep_their_times_and_redone_ones_do_not(world):
    def times():
        events = world.store.events("r1")
        return {(e.data["type"], e.data.get("step")): e.time for e in events}

    world.script = repeating(failing="C")
    fail(world, chain())
    before = times()
    world.script = repeating()
    world.resume(chain())
    after = times()
    kept = {event for event in after if after[event] == before.get(event)}
    assert kept == {event for event in after if event[1] in ("A", "B")} | {
        ("run_started", None)
    }
    assert ("step_failed", "C") not in after
    elapsed = [event.elapsed for event in world.store.events("r1")]
    assert elapsed == sorted(elapsed) and len(elapsed) == len(after)


def test_the_last_attempt_alone_is_made_afresh(world):
    stubborn = Agent("A", retries=2)
    workflow = workflow_of(lambda run: run.agent(stubborn), stubborn)
    world.script = repeating(failing="A")
    fail(world, workflow)
    world.script = repeating()
    world.resume(workflow)
    assert world.keys(ModelCall) == ["A#1~2:turn1"]


def test_a_run_that_timed_out_gets_its_time_again(world):
    workflow = workflow_of(
        lambda run: run.agent(A), A, limits=Limits(timeout_seconds=5)
    )
    world.delay = lambda effect: 10
    fail(world, workflow)
    world.delay = lambda effect: 1
    assert world.resume(workflow).output == "A says hi"


def test_participants_that_all_failed_are_asked_again(world):
    async def flow(run):
        a, b = await run.parallel(
            run.continue_on_error(run.agent(A)), run.continue_on_error(run.agent(B))
        )
        return run.at_least_one(without_none({"A": a, "B": b}))

    world.script = repeating(failing="AB")
    fail(world, workflow_of(flow, A, B))
    world.script = repeating()
    assert list(world.resume(workflow_of(flow, A, B)).output) == ["A", "B"]


def test_tools_are_listed_again_if_the_first_call_failed(world):
    workflow = workflow_of(lambda run: run.agent(PAYER), PAYER)
    world.script = repeating(failing="Payer")
    fail(world, workflow)
    world.script = repeating()
    world.resume(workflow)
    assert world.keys(ListTools) == ["Payer#1:tools"]


def test_a_file_that_stopped_the_run_is_read_again(world):
    def flow(run):
        roles = {"planner": A, "researcher": PAYER, "critic": B, "synthesizer": C}
        return deep_research(run, **roles, resume_id="old")

    workflow = workflow_of(flow, A, PAYER, B, C)
    with pytest.raises(SetupError, match="does not exist"):
        world.run(workflow)
    world.files["sessions/research-old.json"] = "{"
    with pytest.raises(SetupError) as raised:
        world.resume(workflow)
    assert "does not exist" not in str(raised.value)


def test_the_model_is_told_that_a_tools_outcome_is_unknown(world):
    world.script = lambda call: "".join(results_in(call)) or calling("pay", amount=5)
    workflow = workflow_of(lambda run: run.agent(PAYER), PAYER)
    interrupt(world, workflow, moment=5)
    said = world.resume(workflow).output
    assert said.startswith("Error") and "outcome is unknown" in said
    assert len(world.keys(ToolCall)) == 1


def test_an_interrupted_function_needs_redo_even_under_continue_on_error(world):
    step = Function("Work", work)
    workflow = workflow_of(
        lambda run: run.continue_on_error(run.function(step, "x")), step
    )
    interrupt(world, workflow, moment=1)
    for _ in range(2):
        with pytest.raises(OutcomeUnknown, match="Work was interrupted") as raised:
            world.resume(workflow)
        assert not isinstance(raised.value, StepFailed)
    with pytest.raises(SetupError, match=r"cannot redo Wrok: the steps are Work"):
        world.resume(workflow, redo=["Wrok"])
    assert len(world.keys(FunctionCall)) == 1
    assert world.resume(workflow, redo=["Work"]).output == "worked on x"


def test_an_interrupted_function_with_retries_runs_again(world):
    step = Function("Work", work, retries=1)
    workflow = workflow_of(lambda run: run.function(step, "x"), step)
    interrupt(world, workflow, moment=1)
    assert world.resume(workflow).output == "worked on x"


def test_a_completed_run_gives_its_typed_result_whatever_was_edited(world):
    class Verdict(Record):
        fine: bool

    def judging(instructions):
        judge = Agent("Judge", output=Verdict, instructions=instructions)
        return workflow_of(lambda run: run.agent(judge), judge, output=Verdict)

    world.script = lambda call: {"fine": True}
    first = world.run(judging("old"))
    assert world.resume(judging("new")) == first and len(world.begun) == 1


def test_task_and_model_are_remembered(world):
    world.script = repeating(failing="B")
    with pytest.raises(RunFailed):
        world.run(chain(), task="another task", model="small")
    world.clear()
    world.script = repeating()
    world.resume(chain())
    assert [(c.path[0], c.model) for c in world.begun] == [
        ("B", "small"),
        ("C", "small"),
    ]


def test_a_bound_step_is_not_resumed_as_the_real_one(world):
    world.script = repeating(failing="B")
    with pytest.raises(RunFailed):
        world.run(chain(), bind={"A": work})
    with pytest.raises(SetupError, match="bound to A"):
        world.resume(chain())


def test_the_store_grows_with_what_was_said(world):
    def size(rounds):
        talker = Agent("Talker", plugins=[pay], max_tool_rounds=rounds)
        world.script = lambda call: (
            "done"
            if call.key.text.endswith(f"turn{rounds}")
            else calling("pay", said="word " * 200)
        )
        world.run(workflow_of(lambda run: run.agent(talker), talker), f"n{rounds}")
        files = (world.store.folder / "runs" / f"n{rounds}").iterdir()
        return sum(file.stat().st_size for file in files)

    assert size(18) < 3 * size(6)


def test_a_function_that_a_handled_failure_cancelled_is_not_in_doubt(world):
    step = Function("Work", work)

    async def inner_flow(run):
        return (await run.parallel(run.function(step, "x"), run.agent(A)))[0]

    inner = Subworkflow("Inner", workflow_of(inner_flow, step, A))

    async def flow(run):
        await run.continue_on_error(run.workflow(inner, Record()))
        return await run.agent(B)

    world.delay = lambda effect: 60 if isinstance(effect, FunctionCall) else 1
    world.script = repeating(failing="AB")
    fail(world, workflow_of(flow, inner, B))
    world.script = repeating()
    world.resume(workflow_of(flow, inner, B))
    assert [effect.key.text for effect in world.begun] == ["B#1:turn1"]


def test_interrupted_functions_are_named_together_and_nothing_starts(world):
    one, two = Function("One", work), Function("Two", work)

    def flow(run):
        return run.parallel(
            run.agent(A), run.function(one, "x"), run.function(two, "y")
        )

    workflow = workflow_of(flow, A, one, two)
    interrupt(world, workflow, moment=3)
    world.clear()
    for redo, left in [([], ("One", "Two")), (["One"], ("Two",))]:
        with pytest.raises(OutcomeUnknown) as raised:
            world.resume(workflow, redo=redo)
        assert raised.value.steps == left and not world.begun
    assert world.resume(workflow, redo=["One", "Two"]).status == "completed"

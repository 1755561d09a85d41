"""Each kind of run is cut off as each effect begins and as each ends, and resumed."""

import asyncio
import json
import zlib
from collections import Counter
from dataclasses import dataclass

import pytest

from flowc_runtime import Agent, Budget, Function, Limits, Question, Record, Subworkflow
from flowc_runtime.core.effects import ModelCall, ToolCall
from flowc_runtime.core.errors import EffectFailed, OutcomeUnknown
from flowc_runtime.teams import deep_research, handoff, magentic
from support.flows import calling, results_in, workflow_of
from support.world import pay, work

A, B, C, D = (Agent(name) for name in "ABCD")
PAYER = Agent("Payer", plugins=[pay])


def echo(call):
    """An answer that shows if any request differs. A tool's outcome may be unknown."""
    if call.purpose == "summary":
        return "a summary"
    heard = [m.content for m in call.messages if m.role != "tool"]
    return f"{call.key.text} {zlib.crc32(repr(heard).encode())}"


@dataclass
class Case:
    workflow: object
    script: object = echo
    delay: object = None


def parallel_branches():
    async def flow(run):
        async def left():
            await run.agent(A)
            return await run.agent(B)

        await run.parallel(left(), run.agent(C))
        return await run.agent(D)

    return Case(workflow_of(flow, A, B, C, D, limits=Limits(max_parallel=2)))


def loop_with_summaries():
    async def flow(run):
        for _ in range(3):
            await run.agent(A)
            await run.parallel(run.agent(B), run.agent(C))
        return await run.agent(D)

    return Case(workflow_of(flow, A, B, C, D, budget=Budget(history_window_messages=4)))


def items_functions_and_questions():
    mapper, step = Agent("Map", max_parallel=2), Function("Work", work)
    gate = Question("Gate")

    async def flow(run):
        found = await run.for_each(mapper, "xyz", lambda item: run.agent(mapper, item))
        worked = await run.for_each(step, found, lambda item: run.function(step, item))
        return await run.agent(A, await run.ask(gate, f"{worked}?"))

    return Case(workflow_of(flow, mapper, step, gate, A))


def tool_rounds():
    payer = Agent("Payer", plugins=[pay], approve_tools=["pay"])

    def script(call):
        done = len(results_in(call))
        return calling("pay", "pay", amount=done) if done < 4 else echo(call)

    return Case(workflow_of(lambda run: run.agent(payer), payer), script)


def handled_failures():
    flaky = Agent("Flaky", retries=1, fallback_models=["spare"])
    slow = Agent("Slow", plugins=[pay], timeout_seconds=10, retries=1)

    async def flow(run):
        await run.parallel(
            run.agent(flaky), run.agent(slow), run.continue_on_error(run.agent(B))
        )
        return await run.agent(D)

    def script(call):
        if call.key.text.startswith(("Flaky#1:", "B#")):
            return EffectFailed("as scripted")
        return calling("pay") if call.key.text == "Slow#1:turn1" else echo(call)

    def delay(effect):
        return 60 if effect.key.text == "Slow#1:turn2" else 1

    return Case(workflow_of(flow, flaky, slow, B, D), script, delay)


def a_failure_that_cuts_its_siblings_short():
    step = Function("Work", work)

    async def inner_flow(run):
        async def long_way():
            await run.agent(A)
            await run.agent(B)
            return await run.function(step, "x")

        return (await run.parallel(run.agent(C), long_way()))[0]

    inner = Subworkflow("Inner", workflow_of(inner_flow, A, B, C, step))

    async def flow(run):
        await run.continue_on_error(run.workflow(inner, Record()))
        return await run.agent(D)

    def script(call):
        return EffectFailed("as scripted") if call.path[-1] == "C" else echo(call)

    def delay(effect):
        return {"C": 10, "Work": 60}.get(effect.path[-1], 1)

    return Case(workflow_of(flow, inner, D), script, delay)


def magentic_with_plan_review():
    manager = Agent("Manager")

    def script(call):
        if not call.schema:
            return echo(call)
        return {
            "reason": "",
            "is_request_satisfied": "B#1:turn1" in str(call.messages),
            "is_in_loop": False,
            "is_progress_being_made": True,
            "next_speaker": "B" if "A#1:turn1" in str(call.messages) else "A",
            "instruction": "Go on.",
        }

    def flow(run):
        return magentic(run, manager, [A, B], plan_review=True)

    return Case(workflow_of(flow, manager, A, B, asks=["PlanReview"]), script)


def handing_off():
    def script(call):
        if call.key.text == "A#1:turn1":
            return calling("transfer_to_Payer")
        return calling("pay") if call.key.text == "Payer#1:turn1" else echo(call)

    def flow(run):
        return handoff(run, A, {A: [PAYER]})

    return Case(workflow_of(flow, A, PAYER), script)


def research_with_a_clarifier():
    roles = {"clarifier": A, "planner": B, "researcher": PAYER, "critic": C}

    def script(call):
        if call.path[-1] == "Payer":
            return {"summary": echo(call)} if results_in(call) else calling("pay")
        return {
            "A#1:turn1": "Which decade?",
            "A#2:turn1": "READY: the sixties",
            "B#1:turn1": [{"subQuestion": "why"}, {"subQuestion": "how"}],
            "C#1:turn1": [{"subQuestion": "who"}],
            "C#2:turn1": "OK",
        }.get(call.key.text) or echo(call)

    def flow(run):
        return deep_research(run, **roles, synthesizer=D)

    return Case(workflow_of(flow, *roles.values(), D, asks=["A"]), script)


CASES = [
    parallel_branches,
    loop_with_summaries,
    items_functions_and_questions,
    tool_rounds,
    handled_failures,
    a_failure_that_cuts_its_siblings_short,
    magentic_with_plan_review,
    handing_off,
    research_with_a_clarifier,
]


def story(world, run_id):
    """The steps and model calls that the store tells of, whatever their order."""
    kinds = ("step_started", "step_completed", "step_failed", "model_replied")
    told = [e for e in world.events(run_id) if e["type"] in kinds]
    # Either of two parallel steps may be the one to make a summary that both need.
    return sorted(json.dumps(e | {"step": ""}) for e in told)


@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_a_resumed_run_equals_an_uninterrupted_one(world, make):
    case, answered = make(), []
    world.script, world.delay = case.script, case.delay or world.delay

    async def person(question):
        world.moment()
        await asyncio.sleep(100)
        answered.append(question.key.text)
        world.moment()
        first_plan = question.key.text == "Manager#2:review"
        return "make it shorter" if first_plan else "approve"

    def go_on():
        try:
            return world.resume(case.workflow, ask=person)
        except OutcomeUnknown as error:
            return world.resume(case.workflow, ask=person, redo=error.steps)

    whole = world.run(case.workflow, ask=person)
    moments, files, told = world.moments, world.files, story(world, "r1")
    finished = Counter([*(effect.key.text for effect in world.ended), *answered])
    assert moments >= 8 and set(finished.values()) == {1}

    for moment in range(1, moments):
        world.store.delete("r1")
        world.clear()
        answered.clear()
        world.interrupt_at = moment
        with pytest.raises(asyncio.CancelledError):
            world.run(case.workflow, ask=person)
        if moment % 3 == 0:
            world.interrupt_at = world.moments + 1
            with pytest.raises(asyncio.CancelledError):
                go_on()
        resumed = go_on()

        cut_off = set(world.keys(ToolCall)) - {e.key.text for e in world.ended}
        assert resumed.status == ("incomplete" if cut_off else "completed"), moment
        assert (resumed.output, resumed.usage) == (whole.output, whole.usage), moment
        assert world.files == files and story(world, "r1") == told, moment
        again = Counter([*(effect.key.text for effect in world.ended), *answered])
        assert not again - finished, moment
        assert set(Counter(world.keys(ToolCall)).values()) <= {1}, moment


def test_the_cases_reach_what_they_are_named_for(world):
    case = loop_with_summaries()
    world.script = case.script
    world.run(case.workflow)
    assert any(key.startswith(":summary") for key in world.keys(ModelCall))

    case = handled_failures()
    world.script, world.delay = case.script, case.delay
    world.run(case.workflow, "r2")
    errors = [e["error"] for e in world.events("r2") if e["type"] == "step_retried"]
    assert len(errors) == 2 and "timed out" in errors[1]

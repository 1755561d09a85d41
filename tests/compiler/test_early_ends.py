"""`return` and `fail`: which one wins, what it stops, and how such a run resumes."""

import asyncio

import pytest

from flowc_runtime import StepFailed, Waiting, plain
from flowc_runtime.core.effects import FunctionCall, ModelCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.state import RunState
from flowc_runtime.flow.execute import execute
from support.compiling import workflow_of
from support.fake_effects import FakeEffects
from support.world import World

FINE, BAD = {"bad": False}, {"bad": True}


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path)


def guarded(stop, beside, *steps, edges=()):
    """A guard, with a step that starts beside it."""
    return {
        "workflowType": "Conditional",
        "task": "Go.",
        "agents": [{"name": "Guard", "output": {"bad": "boolean"}}],
        "steps": [{"name": "Stop", **stop}, beside, *steps],
        "orchestration": {
            "startAgent": ["Guard", beside["name"]],
            "edges": [
                {"from": "Guard", "to": "Stop", "when": "Guard.bad"},
                {"from": "Guard", "to": "$end"},
                *edges,
            ],
        },
        "output": "done",
    }


def function(name, **more):
    return {"name": name, "function": "support.world:work", **more}


def takes(**seconds):
    return lambda effect: seconds.get(effect.path[-1], 1)


@pytest.mark.parametrize("look_takes", [0.5, 1, 9])
def test_a_ready_acting_step_never_starts(world, look_takes):
    edges = [{"from": ["Guard", "Look"], "to": "Pay"}]
    pay = function("Pay", **{"with": {"value": "{{ Look }}"}})
    spec = guarded({"return": "no"}, function("Look", readOnly=True), pay, edges=edges)
    world.script, world.delay = lambda call: BAD, takes(Look=look_takes)
    result = world.run(workflow_of(spec))
    assert (result.status, result.output) == ("completed", "no")
    assert world.keys(FunctionCall) == ["Look#1:call"]


def test_an_acting_call_that_is_cut_off_is_named_also_after_a_resume(world):
    workflow = workflow_of(guarded({"return": "no"}, function("Pay")))
    world.script, world.delay = lambda call: BAD, takes(Pay=9)
    for result in (world.run(workflow), world.resume(workflow)):
        assert (result.status, result.output) == ("incomplete", "no")
        (warning,) = result.warnings
        assert warning.startswith("Pay's call") and "cut off by Stop" in warning
    assert len(world.begun) == 2


def test_an_acting_call_that_had_finished_is_not_cut_off(world):
    world.script, world.delay = lambda call: BAD, takes(Guard=9)
    result = world.run(workflow_of(guarded({"return": "no"}, function("Pay"))))
    assert (result.status, result.warnings) == ("completed", [])


@pytest.mark.parametrize("stop", [{"return": "no"}, {"fail": "no"}])
def test_a_question_in_a_cancelled_branch_stops_waiting(world, stop):
    workflow = workflow_of(guarded(stop, {"name": "Gate", "ask": "Well?"}))
    world.script = lambda call: FINE
    with pytest.raises(Waiting):
        world.run(workflow, "waits")
    world.script = lambda call: BAD
    try:
        world.run(workflow)
    except StepFailed as error:
        assert error.reason == "no"
    assert {run.id: len(run.questions) for run in world.store.runs()} == {
        "waits": 1,
        "r1": 0,
    }


def test_a_secret_in_the_details_is_masked(world):
    stop = {"fail": "no", "with": {"saw": ["key sk-world-{{ '0123456789' }}"]}}
    world.script = lambda call: BAD
    with pytest.raises(StepFailed) as caught:
        world.run(workflow_of(guarded(stop, function("Look", readOnly=True))))
    assert caught.value.details == {"saw": ["key ***"]}


def test_a_fail_has_details_and_fails_the_same_on_a_resume(world):
    stop = {"fail": "Bad: {{ Guard.bad }}", "with": {"guard": "{{ Guard }}", "n": 1}}
    workflow = workflow_of(guarded(stop, function("Look", readOnly=True)))
    world.script, world.delay = lambda call: BAD, takes(Look=9)
    for attempt in (world.run, world.resume):
        with pytest.raises(StepFailed, match="Stop failed: Bad: true") as caught:
            attempt(workflow)
        assert caught.value.details == {"guard": BAD, "n": 1}
    assert len(world.begun) == 2


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [("return", "return", "One"), ("return", "fail", "Two"), ("fail", "fail", "One")],
)
def test_of_two_that_are_ready_a_fail_wins_and_then_the_earlier(
    world, first, second, winner
):
    spec = {
        "workflowType": "Conditional",
        "task": "Go.",
        "agents": [{"name": "A", "output": {"x": "boolean", "y": "boolean"}}],
        "steps": [{"name": "One", first: "One"}, {"name": "Two", second: "Two"}],
        "orchestration": {
            "startAgent": "A",
            "edges": [
                {"from": "A", "to": "Two", "when": "A.x"},
                {"from": "A", "to": "One", "when": "A.y"},
                {"from": "A", "to": "$end"},
            ],
        },
    }
    world.script = lambda call: {"x": True, "y": True}
    try:
        assert world.run(workflow_of(spec)).output == winner
    except StepFailed as error:
        assert error.reason == winner


RACE = """
    workflowType: Conditional
    task: Go.
    agents: [{name: Slow}, {name: Fast}]
    steps: [{name: One, return: slow}, {name: Two, return: fast}]
    orchestration:
      startAgent: [Slow, Fast]
      edges: [{from: Slow, to: One}, {from: Fast, to: Two}]
"""
AROUND = """
    workflowType: Sequential
    task: Go.
    steps:
      - {name: Inner, workflow: inner.yaml}
      - {name: Gate, ask: "Take {{ Inner }}?"}
    output: "{{ Inner }}"
"""


def test_a_return_ends_only_its_sub_workflow_and_the_winner_stands(world):
    workflow = workflow_of(AROUND, inner=RACE)
    world.delay = takes(Slow=9)
    with pytest.raises(Waiting):
        world.run(workflow)
    world.delay = takes(Fast=9)
    assert world.resume(workflow, answers={"Gate": "yes"}).output == "fast"
    assert len(world.keys(ModelCall)) == 2


def test_the_recorded_winner_stands_though_an_edit_readies_another_sooner(world):
    def spec(after_first):
        inner = RACE.replace("{name: Slow}", "{name: First}, {name: Slow}")
        inner = inner.replace("[Slow, Fast]", "[First, Fast]")
        edges = f"edges: [{{from: First, to: {after_first}}}, "
        inner = inner.replace("edges: [", edges)
        if after_first == "One":
            inner = inner.replace("{name: Slow}, ", "")
            inner = inner.replace("{from: Slow, to: One}, ", "")
        return workflow_of(AROUND, inner=inner)

    world.delay = takes(First=1, Fast=2, Slow=9)
    with pytest.raises(Waiting):
        world.run(spec("Slow"))
    assert world.resume(spec("One"), answers={"Gate": "yes"}).output == "fast"


def test_a_fail_fails_the_step_of_its_sub_workflow_for_one_item(world):
    inner = """
        workflowType: Conditional
        agents: [{name: A, output: {bad: boolean}}]
        steps: [{name: Stop, fail: "{{ task }} is bad"}]
        orchestration:
          startAgent: A
          conditionalEdges: [{from: A, routes: [{when: A.bad, to: Stop}, {to: $end}]}]
    """
    outer = """
        workflowType: Sequential
        task: Go.
        steps:
          - {name: Each, workflow: inner.yaml, forEach: "[1, 2]", continueOnError: true}
        output: "{{ Each | default([]) }}"
    """
    world.script = lambda call: BAD if call.key.items == (0,) else FINE
    result = world.run(workflow_of(outer, inner=inner))
    assert plain(result.output) == [None, FINE]
    assert result.warnings == ["Each/Stop failed: 1 is bad (in item 1)"]


def test_a_failure_that_was_handled_before_a_fail_is_not_tried_again(world):
    spec = """
        workflowType: Sequential
        task: Go.
        agents: [{name: A, onError: Stop}]
        steps: [{name: Stop, fail: "Gave up: {{ errors.A }}"}]
    """
    world.script = lambda call: EffectFailed("down")
    for attempt in (world.run, world.resume):
        with pytest.raises(StepFailed, match="Gave up: .*down"):
            attempt(workflow_of(spec))
    assert len(world.begun) == 1


def test_a_demo_that_gets_to_a_fail_has_a_sample_result():
    spec = guarded({"fail": "no"}, function("Look", readOnly=True))
    workflow = workflow_of(spec)
    assert workflow.run_sync(workflow.inputs(), demo=True).output.startswith("[demo]")


@pytest.mark.parametrize("beside", [[], ["Slow"]])
def test_a_return_sets_its_variables_once_it_has_its_result(beside):
    sets = {"last": "{{ Done }}!"}
    spec = {
        "workflowType": "Conditional",
        "task": "Go.",
        "vars": {"last": {"type": "string", "default": "old"}},
        "agents": [{"name": name} for name in ["A", *beside]],
        "steps": [{"name": "Done", "return": "{{ vars.last }}", "set": sets}],
        "orchestration": {
            "startAgent": ["A", *beside],
            "edges": [{"from": "A", "to": "Done"}],
        },
    }
    workflow, effects = workflow_of(spec), FakeEffects()
    state = RunState("r", effects, effects.events.append)
    result = asyncio.run(execute(workflow, workflow.inputs(), None, state))
    assert (result.output, state.vars.last) == ("old", "old!")


def test_a_return_that_sets_may_give_an_enum_with_braces(world):
    spec = {
        "workflowType": "Conditional",
        "task": "Go.",
        "vars": {"done": {"type": "boolean", "default": False}},
        "agents": [{"name": "Pick", "output": {"form": {"enum": ["{a}", "{}"]}}}],
        "steps": [{"name": "Stop", "return": "{{ Pick.form }}", "set": {"done": True}}],
        "orchestration": {
            "startAgent": "Pick",
            "edges": [{"from": "Pick", "to": "Stop"}],
        },
    }
    world.script = lambda call: {"form": "{a}"}
    assert world.run(workflow_of(spec)).output == "{a}"

"""`onError`, `errors.Step`, and expressions that fail as the workflow runs."""

import pytest

from flowc_runtime import RunFailed, StepFailed, Waiting
from flowc_runtime.core.errors import EffectFailed
from support.compiling import workflow_of
from support.fake_effects import FakeEffects, in_turn, seen
from support.world import World

DOWN = EffectFailed("down")
INPUTS = {
    "xs": {"items": "integer", "default": []},
    "ys": {"items": "integer", "default": [4, 0]},
    "n": {"type": "integer", "default": 0},
}


def handled(output="{{ B | default(Sorry) }}", **keys):
    return {
        "workflowType": "Conditional",
        "inputs": INPUTS,
        "vars": {
            "small": {"type": "integer", "maximum": 3, "default": 0},
            "other": {"type": "string", "default": "old"},
        },
        "agents": [
            {"name": "A", "onError": "Sorry", **keys},
            {"name": "B", "prompt": "Got {{ A }}"},
            {"name": "Sorry", "prompt": "{{ errors.A }}"},
        ],
        "orchestration": {"startAgent": "A", "edges": [{"from": "A", "to": "B"}]},
        "output": output,
    }


def test_the_route_is_taken_only_when_retries_are_used_up():
    workflow = workflow_of(handled(retries=1))
    for replies, speakers in [
        ((DOWN, "fine"), ["A", "A", "B"]),
        ((DOWN, DOWN, "sorry"), ["A", "A", "Sorry"]),
    ]:
        effects = FakeEffects(in_turn(*replies))
        result = effects.run(workflow)
        assert effects.speakers == speakers
    assert "down" in seen(effects.calls[-1])
    assert result.status == "completed" and "A failed" in result.warnings[0]


def test_a_handled_failure_is_replayed_as_handled_until_it_is_redone(
    monkeypatch, tmp_path
):
    spec = handled()
    spec["steps"] = [{"name": "Gate", "ask": "Go on?"}]
    spec["orchestration"]["edges"].append({"from": ["B", "Sorry"], "to": "Gate"})
    world, workflow = World(monkeypatch, tmp_path), workflow_of(spec)
    world.script = lambda call: DOWN if call.path == ("A",) else call.path[0]
    with pytest.raises(Waiting):
        world.run(workflow)
    world.script = lambda call: call.path[0]
    assert world.resume(workflow, answers={"Gate": "yes"}).output == "Sorry"
    assert len(world.begun) == 2
    again = {"redo": ["A"], "rerun": ["Gate"], "answers": {"Gate": "yes"}}
    assert world.resume(workflow, **again).output == "B"


def test_an_error_is_that_of_the_latest_visit():
    spec = """
        workflowType: Conditional
        task: Go.
        agents:
          - {name: A, onError: A, prompt: "Last time: {{ errors.A | default('-') }}"}
        orchestration: {startAgent: A}
        output: "{{ A }} {{ errors.A is defined }}"
    """
    effects = FakeEffects(in_turn(DOWN, "fine"))
    assert effects.run(workflow_of(spec)).output == "fine false"
    assert ["down" in seen(call) for call in effects.calls] == [False, True]


def test_with_continue_on_error_the_route_is_for_when_every_item_fails():
    workflow = workflow_of(handled(forEach="inputs.ys", continueOnError=True))
    effects = FakeEffects(in_turn(DOWN, "fine"))
    effects.run(workflow)
    assert seen(effects.to("B")[0]) == 'Got [null, "fine"]'
    effects = FakeEffects(in_turn(DOWN, DOWN, "sorry"))
    assert effects.run(workflow).output == "sorry"


@pytest.mark.parametrize(
    ("keys", "quoted"),
    [
        ({"prompt": "{{ inputs.ys[0] }} {{ inputs.xs|first }}"}, "inputs.xs|first"),
        ({"prompt": "{{ 1 + 2 * 3 / (inputs.n) }}"}, "2 * 3 / (inputs.n)"),
        ({"instructions": "{{ (inputs.ys + [1])[7] }}"}, "(inputs.ys + [1])[7]"),
        ({"forEach": "[inputs.xs[-1]]"}, "inputs.xs[-1]"),
        ({"forEach": "inputs.ys", "prompt": "{{ 8 % item }}"}, "8 % item"),
        ({"set": {"small": "{{ inputs.xs | last }}"}}, "inputs.xs | last"),
    ],
)
def test_a_failing_expression_fails_its_step_and_is_quoted(keys, quoted):
    effects = FakeEffects(lambda call: seen(call))
    assert f"`{quoted}`" in effects.run(workflow_of(handled(**keys))).output
    assert [event.step for event in effects.of_type("step_failed")] == ["A"]
    assert not effects.to("B")


def test_under_continue_on_error_it_fails_only_its_item():
    agent = {"name": "A", "forEach": "inputs.ys", "prompt": "{{ 8 // item }}"}
    spec = {
        "workflowType": "Sequential",
        "inputs": INPUTS,
        "agents": [agent | {"continueOnError": True}],
        "output": "{{ A | default([]) }}",
    }
    assert FakeEffects(lambda call: seen(call)).run(workflow_of(spec)).output == [
        "2",
        None,
    ]
    with pytest.raises(StepFailed, match=r"A failed: .*`8 // item` \(in item 2\)"):
        FakeEffects().run(workflow_of(spec | {"agents": [agent]}))


def test_a_step_whose_set_is_out_of_bounds_sets_nothing():
    spec = handled(
        "{{ vars.other }}: {{ errors.A | default('') }}",
        set={"other": "new", "small": "{{ inputs.ys[0] }}"},
    )
    output = FakeEffects().run(workflow_of(spec)).output
    assert output.startswith("old: ") and "small" in output


def test_one_that_belongs_to_no_step_fails_the_run():
    with pytest.raises(RunFailed, match=r"division by zero in `1 / inputs.n`"):
        FakeEffects().run(workflow_of(handled("{{ 1 / inputs.n }}")))


def test_a_step_named_errors_hides_the_word():
    spec = """
        workflowType: Sequential
        task: Go.
        agents:
          - {name: errors, output: {count: integer}}
          - {name: B, prompt: "{{ errors.count }}"}
    """
    effects = FakeEffects(in_turn({"count": 3}, "ok"))
    effects.run(workflow_of(spec))
    assert seen(effects.to("B")[0]) == "3"

"""A later flowc, with other words and rules, repeats no call of a run that waits."""

import pytest

from flowc_runtime import RunChanged, Waiting
from flowc_runtime.agent import loop, verdicts
from flowc_runtime.core import runner
from flowc_runtime.core.effects import ModelCall
from flowc_runtime.core.history import labelled
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.flow import routing
from support.compiling import code_of, imported, workflow_of
from support.project import agent, graph

GATE = {"name": "Gate", "ask": "Go on?"}


def test_other_wording_rules_and_default_model_change_nothing(world, monkeypatch):
    choice = {"from": "Pick", "toOptions": ["Left", "Right"]}
    spec = graph(
        [agent("Typed", output={"n": "integer"}), "Pick", "Left", "Right"],
        "Typed>Pick Left>Gate Right>Gate",
        branches=[choice | {"selectionFunction": "keywordMatch"}],
        steps=[GATE],
        output="{{ Typed.n }} {{ Left | default('right') }} {{ Gate }}",
    )
    replies = iter(["no JSON", {"n": 7}, "Left, I think", "went left"])
    world.script = lambda call: next(replies)
    with pytest.raises(Waiting):
        world.run(workflow_of(spec))

    def strict(*_, **__):
        raise InvalidAnswer("this version takes nothing")

    monkeypatch.setattr(verdicts, "read_answer", strict)
    monkeypatch.setattr(loop, "_schema_instruction", lambda schema: "Other words.")
    monkeypatch.setattr(runner, "labelled", lambda n, t: labelled(n.upper(), t))
    monkeypatch.setattr(routing, "match_keywords", lambda *_: "Right")
    code = code_of(spec)
    later = imported(code.replace(workflow_of(spec).default_model, "a-later-model"))
    assert later.workflow.default_model == "a-later-model"
    world.clear()
    assert (
        world.resume(later.workflow, answers={"Gate": "ok"}).output == "7 went left ok"
    )
    assert not world.keys(ModelCall)


def test_a_recorded_vote_stands(world, monkeypatch):
    inner = {
        "workflowType": "Concurrent",
        "task": "Vote.",
        "agents": [agent(name) for name in "ABC"],
        "orchestration": {
            "concurrent": {"participantAgents": [*"ABC"], "aggregationStrategy": "Vote"}
        },
    }
    steps = [{"name": "Poll", "workflow": "inner.json"}, GATE]
    spec = graph([], "Poll>Gate", steps=steps, output="{{ Poll }} {{ Gate }}")
    world.script = lambda call: {"A": "Yes", "B": "No.", "C": "no"}[call.path[-1]]
    with pytest.raises(Waiting):
        world.run(workflow_of(spec, inner=inner))
    monkeypatch.setattr(routing, "count_votes", lambda answers: ["A"])
    result = world.resume(workflow_of(spec, inner=inner), answers={"Gate": "ok"})
    assert result.output == "No. ok"


def test_the_digest_of_a_step_is_the_same_in_every_version():
    output = {"n": {"type": "integer", "minimum": 1}, "tags": [{"enum": ["a", "b"]}]}
    settings = {"temperature": 0.5, "plugins": ["support.world:pay"], "output": output}
    limits = {"retries": 2, "timeoutSeconds": 9, "approveTools": ["pay"]}
    for extra in ({}, limits):
        (step,) = workflow_of(graph([agent("A", **settings, **extra)])).steps
        assert step.digest == "127aab2290c6"


def test_a_changed_variable_never_changes_an_input(world, monkeypatch):
    spec = graph(
        [], steps=[GATE | {"ask": "{{ inputs.do }}?"}], inputs={"do": "string"}
    )
    monkeypatch.setenv("TENANT_KEY", "acme-test-0123")
    with pytest.raises(Waiting):
        world.run(workflow_of(spec), inputs={"do": "wipe acme-test-0123"})
    monkeypatch.setenv("TENANT_KEY", "acme-prod-0123")
    with pytest.raises(RunChanged, match="TENANT_KEY"):
        world.resume(workflow_of(spec), answers={"Gate": "yes"})

"""Where one workflow meets another that it includes."""

import asyncio

import pytest

from support.model_server import Fail
from support.project import NO_PROVIDER, agent, graph, speaker

SMALL = {"maxInputTokens": 500, "tokenizer": "chars", "strategy": "summarize"}
DEAD_ENDS = {
    "every participant fails": {
        "workflowType": "Concurrent",
        "agents": [agent("Broken", continueOnError=True)],
        "orchestration": {"concurrent": {"participantAgents": ["Broken"]}},
    },
    "an index is out of range": graph(
        [agent("A", output={"found": ["string"]})], output="{{ A.found[3] }}"
    ),
    "a selection is no option": graph(
        "ABC",
        branches=[
            {"from": "A", "toOptions": ["B", "C"], "selectionFunction": "mine:pick"}
        ],
    ),
}


def including(project, inner, *agents, step=(), **root):
    steps = [
        {"name": "Sub", "workflow": project.write("inner.yaml", inner)} | dict(step)
    ]
    return graph(agents, "Sub>Last" * len(agents), start="Sub", steps=steps, **root)


@pytest.mark.parametrize("case", DEAD_ENDS)
def test_a_dead_end_fails_just_the_step(project, case):
    project.write("mine.py", "def pick(text, options, parameters): return 'Nobody'")
    replies = {"Broken": Fail(400), "A": {"found": []}}
    project.model.script = lambda request: replies.get(speaker(request), request.text)
    last = agent("Last", prompt="{{ 'some' if Sub is defined else 'none' }}")
    spec = including(project, DEAD_ENDS[case], last, step={"continueOnError": True})
    assert project.output(spec) == "none"
    failed = project.run(including(project, DEAD_ENDS[case]), code=1)
    assert "error: Sub failed: " in failed.stderr


@pytest.mark.parametrize("own", [None, {"maxInputTokens": 32000}])
def test_the_outer_budget_holds_unless_it_has_its_own(project, own):
    project.model.script = lambda r: "word " * 600 if speaker(r) else "a summary"
    inner = graph("AB", "A>B", contextBudget=own)
    project.run(including(project, inner, contextBudget=SMALL))
    longest = max(len(request.text) for request in project.model.requests)
    assert (longest > 2000) == bool(own)


def test_an_inherited_limit_is_still_one_that_the_spec_set(project):
    project.model.script = lambda request: "word " * 600
    spec = including(project, graph("AB", "A>B"), contextBudget={"maxInputTokens": 500})
    assert "maxInputTokens (500)" in project.run(spec, code=1).stderr
    assert project.speakers == ["A"]


def test_a_handoff_that_starts_at_a_workflow_summarises_with_its_model(
    project, monkeypatch
):
    for name in NO_PROVIDER:
        monkeypatch.delenv(name)
    providers = {"mine": {"baseUrl": project.model.url}}
    inner = graph([agent("A", modelId="small", provider="mine")], providers=providers)
    member = {"name": "Sub", "description": "d", "workflow": "inner.yaml"}
    project.write("inner.yaml", inner)
    spec = graph([member], workflowType="Handoff", contextBudget=SMALL)
    project.model.script = lambda request: "short"
    history = [{"role": "user", "content": "word " * 200}] * 4
    asyncio.run(project.module(spec).workflow.as_agent().run("hello", history))
    assert project.speakers[0] is None and project.speakers[-1] == "A"
    assert {request.body["model"] for request in project.model.requests} == {"small"}


def test_a_step_is_redone_by_its_name_unless_it_has_a_namesake(project):
    project.write("mine.py", "def pay(text): return text")
    inner = graph([], steps=[{"name": "Pay", "function": "mine:pay"}])
    spec = including(project, inner)
    project.run(spec, "--run-id", "r1")
    for name in ("Pay", "Sub/Pay"):
        said = project.flowc("resume", "r1", "--redo", name, code=2).stderr
        assert "use --rerun Sub/Pay" in said

    spec["steps"].append({"name": "Two", "workflow": "inner.yaml"})
    spec["orchestration"]["edges"] = [{"from": "Sub", "to": "Two"}]
    project.write("job.yaml", spec)
    said = project.flowc("resume", "r1", "--redo", "Pay", code=2).stderr
    assert "redo Sub/Pay or Two/Pay" in said

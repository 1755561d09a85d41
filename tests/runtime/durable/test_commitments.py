"""A run is committed to the questions that it showed and the acting calls that it made."""

import json
from pathlib import Path

import pytest

from flowc_runtime import AlreadyAnswered, RunChanged, SetupError, StepFailed, Waiting
from flowc_runtime.core.effects import FunctionCall, ModelCall
from flowc_runtime.core.errors import EffectFailed
from support.compiling import workflow_of
from support.project import graph

SPECS = Path(__file__).parents[3] / "specs"
TRANSFER = "support.world:transfer"


@pytest.fixture
def expenses(project):
    """The example, waiting at its gate as run r1. Calling it edits the spec."""
    spec = (SPECS / "expenses.yaml").read_text()
    project.write("payments.py", (SPECS / "payments.py").read_bytes())
    project.model.script = lambda request: {"employee": "Ada", "dollars": 900}
    project.write("job.yaml", spec)
    project.run("job.yaml", "--input", "claim=A laptop", "--run-id", "r1", code=3)
    return lambda old, new: project.write("job.yaml", spec.replace(old, new))


def payments(project):
    ledger = project.folder / "payments.jsonl"
    lines = ledger.read_text().splitlines() if ledger.exists() else []
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("options", [[], ["--allow-changes"]])
def test_a_raised_threshold_does_not_turn_a_rejection_into_a_payment(
    project, expenses, options
):
    expenses("> 100", "> 1000")
    said = project.flowc("resume", "r1", "--answer", "Approve=reject", *options, code=2)
    assert 'the question Approve, "Pay 900 dollars to Ada?"' in said.stderr
    assert "the spec was edited" in said.stderr
    expenses("> 100", "> 200")
    project.flowc("resume", "r1", "--answer", "Approve=reject")
    assert not payments(project) and len(project.model.requests) == 1


def test_after_allow_changes_the_same_question_is_asked_anew(project, expenses):
    expenses("Read the expense", "Study the expense")
    said = project.flowc("resume", "r1", "--answer", "Approve=pay", code=2)
    assert "Reader has other instructions" in said.stderr
    project.flowc("resume", "r1", "--allow-changes", code=3)
    assert not payments(project) and len(project.model.requests) == 2
    project.flowc("resume", "r1", "--answer", "Approve=pay")
    assert [payment["reference"] for payment in payments(project)] == ["r1/Pay#1"]


def test_a_dry_run_tells_and_changes_nothing(project, expenses):
    stored = project.folder / ".flowc/runs/r1/run.sqlite"
    before = stored.read_bytes()
    said = project.flowc("resume", "r1", "--dry-run").stdout
    assert "Replay:\n  - Reader (1 result)\nAsk:\n  - Approve" in said
    expenses("> 100", "> 1000")
    said = project.flowc("resume", "r1", "--dry-run").stdout
    assert "Leave behind:\n  - the question Approve" in said and "refused" in said
    assert stored.read_bytes() == before and not payments(project)


def test_rerun_repeats_a_finished_payment_at_a_new_place(project, expenses):
    project.flowc("resume", "r1", "--answer", "Approve=pay")
    assert (
        "--rerun Pay" in project.flowc("resume", "r1", "--redo", "Pay", code=2).stderr
    )
    said = project.flowc("resume", "r1", "--rerun", "Approve", code=2).stderr
    assert "Pay's call payments:pay" in said
    project.flowc("resume", "r1", "--rerun", "Pay")
    references = [payment["reference"] for payment in payments(project)]
    assert references == ["r1/Pay#1", "r1/Pay#1@2"]


def test_an_input_that_the_spec_has_gained(project, expenses):
    expenses("inputs:\n", "inputs:\n  team: string\n")
    assert "--input" in project.flowc("resume", "r1", code=2).stderr
    project.flowc("resume", "r1", "--input", "team=a", "--answer", "Approve=pay")
    assert len(payments(project)) == len(project.model.requests) == 1


def gated():
    steps = [
        {"name": "Gate", "ask": "Pay?", "choices": ["yes", "no"]},
        {"name": "Pay", "function": TRANSFER, "with": {"said": "{{ Gate }}"}},
    ]
    return workflow_of(graph([], "Gate>Pay", steps=steps))


def test_an_answer_cannot_be_taken_back_and_is_not_kept(world):
    world.failure = lambda call: EffectFailed("the bank is down")
    with pytest.raises(StepFailed):
        world.run(gated(), answers={"Gate": "yes"})
    world.failure = lambda call: None
    with pytest.raises(AlreadyAnswered, match="--rerun Gate"):
        world.resume(gated(), answers={"Gate": "no"})
    with pytest.raises(Waiting):
        world.resume(gated(), rerun=["Gate"])
    assert "'no'" in world.resume(gated(), answers={"Gate": "no"}).output


def payroll(**settings):
    step = {"name": "Pay", "function": TRANSFER, "forEach": "inputs.to"}
    step |= {"with": {"who": "{{ item }}"}, "maxParallel": 1, **settings}
    spec = graph([], steps=[step], inputs={"to": ["string"]})
    return workflow_of(spec | {"output": "{{ Pay | default([]) }}"})


def refusing(name):
    return lambda call: EffectFailed("no") if call.kwargs["who"] == name else None


def paid(world):
    calls = [call for call in world.ended if isinstance(call, FunctionCall)]
    return [(call.kwargs["who"], call.place) for call in calls]


def test_items_are_found_by_value_and_keep_their_places(world):
    world.failure = refusing("bad")
    with pytest.raises(StepFailed):
        world.run(payroll(), inputs={"to": ["a", "a", "bad", "b"]})
    world.clear()
    with pytest.raises(RunChanged, match=r'Pay.*item 2.*who="a"'):
        world.resume(payroll(), inputs={"to": ["a", "b"]})
    world.resume(payroll(), inputs={"to": ["new", "b", "a", "a"]})
    assert paid(world) == [("new", "Pay#1[4]"), ("b", "Pay#1[3]")]


def test_redo_tries_just_the_failed_items_of_a_completed_run(world):
    workflow, world.failure = payroll(continueOnError=True), refusing("bad")
    first = world.run(workflow, inputs={"to": ["a", "bad"]})
    assert first.output[1] is None and first.warnings
    world.clear()
    world.failure = lambda call: None
    again = world.resume(workflow, redo=["Pay"])
    assert paid(world) == [("bad", "Pay#1[1]")] and not again.warnings
    with pytest.raises(SetupError, match="--rerun"):
        world.resume(workflow, redo=["Pay"])


def test_a_call_that_is_left_behind_is_replayed_once_wherever_it_falls(world):
    def workflow(words):
        agents = [{"name": "Who", "prompt": words}]
        steps = [
            {"name": "Pay", "function": TRANSFER, "with": {"who": "{{ Who }}"}},
            {"name": "Gate", "ask": "Done?"},
        ]
        return workflow_of(graph(agents, "Who>Pay Pay>Gate", steps=steps))

    with pytest.raises(Waiting):
        world.run(workflow("old"))
    with pytest.raises(RunChanged, match="would use the model other"):
        world.resume(workflow("old"), model="other")
    with pytest.raises(Waiting):
        world.resume(workflow("new"), allow_changes=True)
    assert len(world.keys(ModelCall)) == 2 and len(paid(world)) == 1


def test_a_new_item_that_fails_first_does_not_make_later_resumes_changed_ones(world):
    step = {"name": "Pay", "function": TRANSFER, "forEach": "inputs.to"}
    step |= {"with": {"who": "{{ item }}"}, "maxParallel": 1}
    inner = graph([], steps=[step], inputs={"to": ["string"]})
    steps = [
        {"name": "All", "workflow": "inner.json", "with": {"to": "{{ inputs.to }}"}},
        {"name": "Gate", "ask": "Done?"},
    ]
    steps[0]["continueOnError"] = True
    spec = graph([], "All>Gate", steps=steps, inputs={"to": ["string"]})
    workflow, world.failure = workflow_of(spec, inner=inner), refusing("bad")
    with pytest.raises(Waiting):
        world.run(workflow, inputs={"to": ["a"]})
    with pytest.raises(Waiting):
        world.resume(workflow, inputs={"to": ["bad", "a"]}, allow_changes=True)
    assert world.resume(workflow, answers={"Gate": "yes"}).output == "yes"


def test_rerun_gives_an_answer_to_no_question_but_the_one_shown(project, expenses):
    project.model.script = lambda request: {"employee": "Eve", "dollars": 9000}
    rerun = ("resume", "r1", "--rerun", "Reader", "--rerun", "Approve")
    said = project.flowc(*rerun, "--answer", "Approve=pay", code=2).stderr
    assert "as it was shown" in said
    assert "Pay 9000 dollars to Eve?" in project.flowc(*rerun, code=3).stderr
    assert not payments(project)
    project.flowc("resume", "r1", "--rerun", "Approve", "--answer", "Approve=pay")
    assert len(payments(project)) == 1


def test_a_refusal_quotes_no_secret(world, monkeypatch):
    monkeypatch.setenv("BANK_TOKEN", "t0ken-0123456789")
    step = {"name": "Gate", "ask": "Use {{ task }}"}
    workflow = workflow_of(graph([], steps=[step]))
    with pytest.raises(Waiting):
        world.run(workflow)
    with pytest.raises(RunChanged, match=r'would now ask "Use \*\*\*"'):
        world.resume(workflow, task="t0ken-0123456789")


def test_the_answer_to_a_question_that_a_retry_ended_goes_to_no_other(world):
    steps = [
        {"name": "Gate", "ask": "Pay {{ Who }}?"},
        {"name": "Pay", "function": TRANSFER, "with": {"who": "{{ Who }}"}},
        {"name": "Other", "ask": "Check?"},
        {"name": "Check", "function": TRANSFER, "with": {"who": "check"}},
    ]
    edges = "Who>Gate Who>Other Gate>Pay Other>Check"
    inner = graph(["Who"], edges, steps=steps, output="{{ Pay }}")
    step = {"name": "Inner", "workflow": "inner.json", "retries": 1}
    workflow = workflow_of(graph([], steps=[step]), inner=inner)
    replies = iter(["bob", EffectFailed("down"), "eve"])
    world.script, world.failure = lambda call: next(replies), refusing("check")
    with pytest.raises(Waiting):
        world.run(workflow)
    with pytest.raises(StepFailed):
        world.resume(workflow, answers={"Other": "yes"})
    with pytest.raises(SetupError, match="Gate was left behind"):
        world.resume(workflow, answers={"Gate": "yes"})
    with pytest.raises(Waiting):
        world.resume(workflow)
    assert "eve" not in dict(paid(world))

import pytest
import yaml

from flowc_runtime.durable.store import Store
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, NO_PROVIDER, agent, graph, speaker
from support.sample_specs import (
    BUG,
    HANDOFF,
    MAGENTIC,
    RESEARCH,
    REVIEWED,
    ROUTED,
    each_item,
    ledger,
)


def kept(project):
    """Adds run r1 to the tests, and gives its case once they have passed."""
    calls = len(project.model.requests)
    project.flowc("test", "--from-run", "r1", env=NO_PROVIDER)
    project.flowc("test", "job.test.yaml", env=NO_PROVIDER)
    assert len(project.model.requests) == calls
    return yaml.safe_load(project.read("job.test.yaml"))[-1]


def recorded(project, spec, *replies, args=(), code=0):
    project.model.script = in_turn(*replies)
    project.run(spec, "--run-id", "r1", *args, code=code)
    return kept(project)


def test_a_run_becomes_a_case(project):
    assert recorded(project, ROUTED, BUG, "f", "w", args=["--task", "other"]) == {
        "name": "run r1",
        "task": "other",
        "answers": [{"Sort": BUG}, {"Fix": "f"}, {"Write": "w"}],
        "expect": {"steps": ["Sort", "Fix", "Write"], "output": "w"},
    }


def test_any_text_arrives_exactly(project):
    texts = ["1e3", "0o7", "null", "a\n\n", " a\n b\n", "a\r\nb", "a\u2028\x85\x1b"]
    texts += ["{{ x }}: # y", "tab\t\n\n  \n😀", "- a\n---\n...", "<<", "a\nb"]
    project.model.script = lambda request: texts[int(request.text)]
    spec = each_item(agent("A", prompt="{{ item }}"))
    xs = [str(n) for n in range(len(texts))]
    project.run(spec, "--run-id", "r1", "--input", f"xs={xs}".replace("'", '"'))
    assert kept(project)["expect"]["output"] == texts
    assert kept(project)["name"] == "run r1 (2)"


@pytest.mark.parametrize(
    "old",
    [
        "",
        "# Only a comment",
        "# Ours.\n- answers: {A: a}  # Why.\n# The end",
        "\ufeff- answers:\r\n    A: a\r\n",
        "---\n  - answers:\n      A: |\n        a\n...\n",
    ],
)
def test_the_file_keeps_its_text(project, old):
    project.write("job.test.yaml", old.encode())
    assert recorded(project, graph("A"), "one\ntwo")["name"] == "run r1"
    new = (project.folder / "job.test.yaml").read_bytes().decode()
    assert new.startswith(old.removesuffix("...\n"))
    assert new.count("\r\n") == (new.count("\n") if "\r" in old else 0)


@pytest.mark.parametrize("old", ["[]", "[{answers: {A: a}}]  # Ours.\n"])
def test_a_list_in_brackets_grows_too(project, old):
    project.write("job.test.yaml", old)
    assert recorded(project, graph("A"), "b")["expect"]["output"] == "b"


def test_retries_and_handled_failures(project):
    spec = graph(
        [agent("A", retries=1), agent("B", continueOnError=True), "C"], "A>B B>C"
    )
    case = recorded(project, spec, Fail(400), "a", Fail(400), "c")
    assert [name for answer in case["answers"] for name in answer] == list("AABC")


def test_a_failed_run_with_a_cancelled_branch(project):
    replies = {"A": "a", "B": Fail(400), "C": Say("c", delay=1)}
    spec = graph("ABCD", "A>B A>C B>D C>D")
    case = recorded(project, spec, lambda r: replies[speaker(r)], code=1)
    assert case["expect"] == {"status": "failed", "steps": ["A", "B"]}


def test_a_step_that_fails_unasked(project):
    spec = graph("A", task="word " * 2000, contextBudget={"maxInputTokens": 600})
    assert recorded(project, spec, "a", code=1)["expect"]["status"] == "failed"


def test_functions_questions_and_sub_workflows_after_resuming(project):
    project.write("own.py", "def f(text): return {'n': 1}")
    project.write("inner.yaml", ROUTED)
    steps = [
        {"name": "F", "function": "own:f", "output": {"n": "integer"}},
        {"name": "Sub", "workflow": "inner.yaml"},
        {"name": "Q", "ask": "Ok?"},
    ]
    spec = graph([], "F>Sub Sub>Q", steps=steps)
    assert (
        recorded(project, spec, BUG, "f", "w", code=3)["expect"]["status"] == "waiting"
    )
    project.flowc("resume", "r1", "--answer", "Q=yes")
    assert kept(project)["answers"] == [
        {"F": {"n": 1}},
        {"Sub/Sort": BUG},
        {"Sub/Fix": "f"},
        {"Sub/Write": "w"},
        {"Q": "yes"},
    ]


def test_a_sub_workflow_that_timed_out_is_answered_whole(project):
    project.write("inner.yaml", graph("A"))
    step = {"name": "Sub", "workflow": "inner.yaml", "timeoutSeconds": 0.1}
    case = recorded(project, graph([], steps=[step]), Say("a", delay=1), code=1)
    assert "timed out" in case["answers"][0]["Sub"]["$fail"]


def test_a_team_that_stalls(project):
    stuck = ledger("A", stuck=True)
    replies = ["facts", "plan", ledger("B"), "b", stuck, "facts", "plan", stuck, "best"]
    case = recorded(project, MAGENTIC, *replies, code=4)
    assert case["answers"][2] == {"Manager": {"$to": "A", "stalled": True}}
    assert case["expect"]["status"] == "incomplete"


def test_a_reviewed_plan(project):
    replies = ["facts", "plan", "new plan", ledger("A", done=True), "final"]
    args = ["--answer", "PlanReview=shorter", "--answer", "PlanReview=approve"]
    assert recorded(project, REVIEWED, *replies, args=args)["answers"] == [
        {"PlanReview": "shorter"},
        {"PlanReview": "approve"},
        {"Manager": "final"},
    ]


def test_a_manager_that_fails_before_its_plan_is_reviewed(project):
    case = recorded(project, REVIEWED, Fail(400), code=1)
    assert case["expect"] == {"status": "failed", "steps": ["Manager"]}


def test_a_handoff(project):
    case = recorded(project, HANDOFF, Say(calls=[("transfer_to_Sales", {})]), "sold")
    assert case["answers"] == [{"Desk": {"$to": "Sales"}}, {"Sales": "sold"}]


def test_research_with_a_clarifier_a_gap_and_a_made_up_source(project):
    project.write("own.py", "def find(query: str) -> str: return 'https://a.example/x'")
    roles = RESEARCH["deepResearch"] | {
        "researcher": agent("Researcher", plugins=["own:find"])
    }
    sources = [{"title": "T", "url": f"https://{host}.example/x"} for host in "ba"]

    def research(request):
        if "two?" in request.text:
            return Fail(400)
        if not request.results:
            return Say(calls=[("find", {"query": "q"})])
        return {"summary": "found", "sources": sources}

    replies = {
        "Clarifier": in_turn("Which?", "READY: X"),
        "Planner": in_turn('[{"subQuestion": "one?"}, {"subQuestion": "two?"}]'),
        "Researcher": research,
        "Critic": in_turn('[{"subQuestion": "three?"}]', "OK"),
        "Synthesizer": in_turn("It is so [1] [2]."),
    }
    project.model.script = lambda request: replies[speaker(request)](request)
    module = project.module(RESEARCH | {"deepResearch": roles})
    options = {"store": Store(), "run_id": "r1", "ask": lambda question: "X"}
    result = module.workflow.run_sync(module.Inputs(), **options)
    case = kept(project)
    assert case["expect"]["output"] == result.output
    assert "## Gaps" in result.output and "b.example" not in str(case)
    assert {"Clarifier.reply": "X"} in case["answers"]


def test_a_secret_stays_out_of_the_file(project):
    spec = graph("A", inputs={"x": "string"}, output="{{ inputs.x }} {{ A }}")
    case = recorded(project, spec, API_KEY, args=["--input", f"x={API_KEY}"])
    assert case["expect"]["output"] == "*** ***"
    assert API_KEY not in project.read("job.test.yaml")


def test_a_case_that_would_not_pass_is_not_written(project):
    project.model.script = in_turn("a")
    project.run(graph("A"), "--run-id", "r1")
    for spec, said in (
        (graph("AB", "A>B"), "B runs after A"),
        (graph("B"), "no longer"),
    ):
        project.write("job.yaml", spec)
        assert said in project.flowc("test", "--from-run", "r1", code=2).stderr
    (project.folder / "job.yaml").unlink()
    assert "Name it" in project.flowc("test", "--from-run", "r1", code=2).stderr
    assert "no run r2" in project.flowc("test", "--from-run", "r2", code=2).stderr
    assert not list(project.folder.glob("*.test.yaml"))
    project.flowc("test", "--from-run", "r1", project.write("moved.yaml", graph("A")))
    project.flowc("test", "moved.test.yaml")

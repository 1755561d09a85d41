"""What flowc 0.1.0 stored opens, reports and resumes, and repeats no finished call.

Only commands and documented names are used, so that these tests outlive the internals.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from flowc_runtime import Store
from support.project import speaker

FIXTURES = Path(__file__).parent / "fixtures" / "v0.1"
PAID = "paid 250 to acme"
RUNS = {
    # id: workflow, status, model calls, a step, and text in one of its results
    "question": ("invoice", "waiting", 1, "Extract", "acme"),
    "approval": ("clerk", "waiting", 2, "Clerk", "reserved for acme"),
    "failed": ("payroll", "failed", 6, "Pay", "paid 10 to core"),
    "killed-in-model": ("booking", "interrupted", 2, "Intake", "Acme is a customer."),
    "killed-in-function": ("invoice", "interrupted", 1, "Gate", "approve"),
    "completed": ("invoice", "completed", 1, "Pay", PAID),
    "judged": ("claim", "waiting", 14, "Brief", "Water damage."),
    "magentic": ("team", "waiting", 7, "Booker", "Booked."),
    "handoff": ("desk", "waiting", 3, "Triage", "Refund 250."),
    "research": ("research", "failed", 6, "Researcher", "cooler with trees"),
}


@pytest.fixture(autouse=True)
def released_files(project):
    places = {"specs": ".", "store": ".flowc", "findings": "sessions"}
    for name, place in places.items():
        shutil.copytree(FIXTURES / name, project.folder / place, dirs_exist_ok=True)
    project.write("calls.log", "")
    script(project)


def script(project, **replies):
    """A request of any other agent fails the test."""
    project.model.script = lambda request: replies[speaker(request)]


def acts(project):
    """The tools and functions that were called since the run was recorded."""
    return project.read("calls.log").splitlines()


def resume(project, run_id, *args):
    done = project.flowc("resume", run_id, "--json", *args).json
    assert done["status"] == "completed"
    return done["output"]


def test_the_runs_are_listed(project):
    listed = {
        run["runId"]: (run["workflow"], run["status"], run["usage"]["modelCalls"])
        for run in project.flowc("runs", "--json").json
    }
    assert listed == {run_id: facts[:3] for run_id, facts in RUNS.items()}


@pytest.mark.parametrize("run_id", RUNS)
def test_a_run_opens_and_is_reported(project, run_id):
    workflow, status, calls, step, value = RUNS[run_id]
    store = Store()
    info = store.info(run_id)
    assert (info.status, info.usage.model_calls) == (status, calls)
    assert store.origin(info) == project.folder / f"{workflow}.yaml"
    events = [event.data for event in store.events(run_id)]
    assert events[0]["type"] == "run_started"
    results = [e.get("value", e.get("result")) for e in events if e.get("step") == step]
    assert value in json.dumps(results)
    page = project.flowc("report", run_id, "-o", "-").stdout
    assert step in page and value in page


def test_inputs_questions_errors_and_results_are_kept():
    store = Store()
    waiting = store.info("question")
    assert waiting.inputs == {"invoice": "250 for acme"}
    asked = [(q.id, q.text, list(q.choices)) for q in waiting.questions]
    assert asked == [("Gate", "Pay 250 to acme?", ["approve", "reject"])]
    assert "bolt is closed" in store.info("failed").error
    assert store.info("completed").output == PAID


@pytest.mark.parametrize(
    ("answer", "output", "acted"),
    [("approve", PAID, ["pay acme 250"]), ("reject", "reject", [])],
)
def test_a_waiting_question(project, answer, output, acted):
    assert resume(project, "question", "--answer", f"Gate={answer}") == output
    assert resume(project, "question") == output
    assert acts(project) == acted


@pytest.mark.parametrize(
    "run_id", [run_id for run_id, facts in RUNS.items() if facts[1] == "waiting"]
)
def test_a_run_that_is_given_no_answer_still_waits(project, run_id):
    asked = [(q.id, q.text) for q in Store().info(run_id).questions]
    done = project.flowc("resume", run_id, "--json", code=3).json
    assert [(q["id"], q["text"]) for q in done["questions"]] == asked
    assert acts(project) == []


def test_a_waiting_tool_approval(project):
    (time,) = [
        event.data["result"]
        for event in Store().events("approval")
        if event.data["type"] == "tool_returned"
        and event.data["tool"] == "GetCurrentTime"
    ]
    script(project, Clerk="Settled.")
    assert resume(project, "approval", "--answer", "Clerk.pay=approve") == "Settled."
    (request,) = project.model.requests
    assert request.results == ["reserved for acme", time, PAID]
    assert acts(project) == ["pay acme 250"]


def test_a_failed_run_pays_only_the_failed_item(project):
    accounts = ["acme", "bolt", "core"]
    assert resume(project, "failed") == {
        "notes": [f"noted {account}" for account in accounts],
        "paid": [f"paid 10 to {account}" for account in accounts],
    }
    assert acts(project) == ["pay bolt 10"]


def test_a_run_killed_during_a_model_call(project):
    script(project, Booker="Booked.")
    assert resume(project, "killed-in-model") == "Booked."
    (request,) = project.model.requests
    assert request.results == ["reserved for acme"]
    assert "Acme is a customer." in request.text
    assert acts(project) == []


def test_a_run_killed_during_a_payment_pays_again_only_if_told_to(project):
    refused = project.flowc("resume", "killed-in-function", code=1)
    assert "--redo Pay" in refused.stderr
    assert acts(project) == []
    assert resume(project, "killed-in-function", "--redo", "Pay") == PAID
    assert acts(project) == ["pay acme 250"]


def test_a_completed_run_prints_its_result(project):
    assert resume(project, "completed") == PAID
    assert acts(project) == []


def test_what_the_release_accepted_chose_and_handled_stands(project):
    assert resume(project, "judged", "--answer", "Gate=approve") == {
        "route": "accepted",  # `Denied.` matched no option, and took the first.
        "vote": "Yes",  # `Yes`, `No.` and `No` were a tie.
        "slow": "timed out",
        "flaky": "second try",
        "brief": "Water damage.",  # Its history was summarised.
        "paid": PAID,  # The account was taken from prose, and the amount repaired.
    }
    assert acts(project) == ["pay acme 250"]


def test_magentic_waiting_in_its_second_round(project):
    ledger = {
        "reason": "It is paid.",
        "is_request_satisfied": True,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "Payer",
        "instruction": "Nothing is left.",
    }
    replies = {"Payer": "Paid.", "Manager": "Settled."}
    project.model.script = lambda r: ledger if r.schema else replies[speaker(r)]
    assert resume(project, "magentic", "--answer", "Payer.pay=approve") == "Settled."
    assert project.speakers == ["Payer", "Manager", "Manager"]
    last = project.model.requests[-1].text
    assert "Booked." in last and "Paid." in last
    assert acts(project) == ["pay acme 250"]


def test_handoff_waiting_after_a_transfer(project):
    script(project, Payer="Refunded.")
    assert resume(project, "handoff", "--answer", "Payer.pay=approve") == "Refunded."
    (request,) = project.model.requests
    assert "reserved for acme" in request.text and request.results == [PAID]
    assert acts(project) == ["pay acme 250"]


def assert_written_from_the_findings(project, report):
    assert report.startswith("Plant [1] and paint [2].")
    for number, topic in enumerate(["trees", "paint"], 1):
        assert f"cooler with {topic}" in project.model.requests[-1].text
        (line,) = [x for x in report.splitlines() if x.startswith(f"- [{number}]")]
        assert f"https://example.org/{topic}" in line
    assert project.read("reports/research-research.md").strip() == report.strip()
    assert acts(project) == []


def test_research_that_failed_at_the_synthesizer(project):
    script(project, Writer="Plant [1] and paint [2].")
    assert_written_from_the_findings(project, resume(project, "research"))
    assert project.speakers == ["Writer"]


def test_new_research_goes_on_from_a_findings_file(project):
    spec = yaml.safe_load(project.read("research.yaml"))
    spec["deepResearch"]["resumeSessionId"] = "research"
    script(project, Critic="OK", Writer="Plant [1] and paint [2].")
    assert_written_from_the_findings(project, project.output(spec))
    assert project.speakers == ["Critic", "Writer"]


@pytest.mark.parametrize("name", ["waiting", "resumed"])
def test_a_run_that_waits_on_temporal(project, address, name):
    from support.temporal_history import reenact

    run_id, on = f"{name}-{os.urandom(4).hex()}", ("--temporal", address)
    reenact(address, run_id, sorted(FIXTURES.glob(f"histories/{name}-*.json")))
    script(project, Receipt="Thank you.")
    project.start("flowc", "worker", "payout.yaml", *on)
    done = project.call("flowc", "resume", run_id, *on, "--answer", "Gate=approve")
    assert done.stdout == "Thank you.\n"
    (request,) = project.model.requests
    assert f"Booked. R-17: paid 10 to acme, {PAID}" in request.text
    assert acts(project) == ["pay acme 250"]

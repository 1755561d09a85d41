"""`flowc run`, `resume` and `runs`, called in process."""

import asyncio
import shlex
from datetime import datetime

import pytest

from flowc_runtime import Store, Waiting
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, NO_PROVIDER, agent, graph, speaker

CHAIN = graph("AB", "A>B")
GATE = {"name": "Gate", "ask": "Send {{ A }}?", "choices": ["send", "drop"]}
GATED = graph("AB", "A>Gate Gate>B", steps=[GATE])


def next_command(done):
    return shlex.split(done.stderr.rpartition("To go on: flowc ")[2])


def test_the_result_alone_goes_to_stdout(project):
    project.write(
        "noisy.py",
        "print('importing')\ndef shout(text):\n print('working')\n return text.upper()",
    )
    spec = graph("A", "A>Shout", steps=[{"name": "Shout", "function": "noisy:shout"}])
    done = project.run(spec)
    assert done.stdout == "HELLO\n" and "working" in done.stderr
    assert project.run(spec, "--quiet").stderr == "importing\nworking\n"


def test_json_keeps_the_warnings_of_a_run_that_fails(project):
    project.model.script = lambda request: Fail(400, "down")
    agents = [{"name": "A", "continueOnError": True}, {"name": "B"}]
    spec = {"workflowType": "Sequential", "task": "Go.", "agents": agents}
    (warning,) = project.run(spec, "--json", code=1).json["warnings"]
    assert warning.startswith("A failed")


def test_json_for_each_ending(project):
    usage = {"modelCalls": 1, "inputTokens": 20, "outputTokens": 10, "cachedTokens": 0}
    usage["costUsd"] = None
    assert project.run(
        GATED, "--json", "--run-id", "r1", "--model", "m", code=3
    ).json == {
        "status": "waiting",
        "output": None,
        "runId": "r1",
        "usage": usage,
        "warnings": [],
        "questions": [
            {"id": "Gate", "text": "Send hello?", "choices": ["send", "drop"]}
        ],
    }
    project.model.script = in_turn(Fail(400, f"no {API_KEY}"), "sent")
    failed = project.flowc("resume", "r1", "--json", "--answer", "Gate=send", code=1)
    assert (failed.json["status"], failed.json["usage"]) == ("failed", usage)
    assert "B failed" in failed.json["error"] and API_KEY not in str(failed)
    done = project.flowc(*next_command(failed), "--json").json
    assert (done["output"], done["usage"]["modelCalls"]) == ("sent", 2)


def test_a_completed_run_is_printed_without_its_spec_or_a_provider(project):
    project.run(CHAIN, "--run-id", "r1")
    (project.folder / "job.yaml").unlink()
    assert project.flowc("resume", "r1", env=NO_PROVIDER).stdout == "hello\n"


def test_resuming_takes_an_input_that_an_edit_added(project):
    spec = GATED | {"inputs": {"old": "string"}}
    project.run(spec, "--run-id", "r1", "--input", "old=1", code=3)
    spec["inputs"]["new"], spec["output"] = (
        "integer",
        "{{ inputs.old }} {{ inputs.new }}",
    )
    project.write("job.yaml", spec)
    assert "input new: it is missing" in project.flowc("resume", "r1", code=2).stderr
    done = project.flowc("resume", "r1", "--input", "new=2", "--answer", "Gate=send")
    assert done.stdout == "1 2\n" and project.speakers == ["A", "B"]


def test_plan_review_and_the_clarifier_are_known_questions(project):
    team = {"task": "t", "agents": [agent("A")], "manager": {"enablePlanReview": True}}
    assert (
        "questions: PlanReview" in project.run(team, "--answer", "A=x", code=2).stderr
    )
    roles = ("clarifier", "planner", "researcher", "critic", "synthesizer")
    research = {role: agent(role.title()) for role in roles}
    spec = {"workflowType": "DeepResearch", "task": "t", "deepResearch": research}
    said = project.run(spec, "--demo", "--answer", "A=x", code=2).stderr
    assert "questions: Clarifier" in said


def test_events_have_times_and_no_deltas(project):
    project.run(CHAIN, "--demo", "--events", "events.jsonl")
    older = project.read("events.jsonl")
    project.run(CHAIN, "--events", "events.jsonl", env=NO_PROVIDER, code=2)
    assert project.read("events.jsonl") == older
    project.model.script = lambda request: project.events()[0]["type"]
    assert project.output(CHAIN, "--events", "events.jsonl") == "run_started"
    step = ["step_started", "model_called", "model_replied", "step_completed"]
    assert [e["type"] for e in project.events()] == [
        "run_started",
        *step * 2,
        "run_completed",
    ]
    assert all(datetime.fromisoformat(e["time"]).tzinfo for e in project.events())


@pytest.mark.parametrize("name", ["job.yaml", "job_flow.py", "rows.jsonl", "link"])
def test_events_replace_nothing_but_events(project, name):
    project.flowc("build", project.write("job.yaml", CHAIN))
    project.write("rows.jsonl", '{"type": "order", "id": 1}\n')
    (project.folder / "link").symlink_to("job.yaml")
    before = project.read(name)
    refused = project.run("job.yaml", "--events", name, code=2)
    assert "not an event log" in refused.stderr and not project.model.requests
    assert project.read(name) == before


def test_events_and_reports_are_for_their_owner(project):
    files = [project.folder / name for name in ("events.jsonl", "run.html")]
    for run_id in ("new", "replacing"):
        project.run(CHAIN, "--run-id", run_id, "--events", "events.jsonl")
        project.flowc("report", run_id, "-o", "run.html")
        for file in files:
            assert file.stat().st_mode & 0o777 == 0o600
            file.chmod(0o644)


def test_an_events_file_that_fills_up_costs_no_result(project):
    done = project.run(CHAIN, "--events", "/dev/full")
    assert done.stdout == "hello\n" and done.stderr.count("no longer written") == 1


@pytest.mark.parametrize(
    "args, words",
    [
        (["--events", "nowhere/events.jsonl"], "cannot write --events nowhere/"),
        (["--run-id", "../up"], "cannot be a run's id"),
        (["--answer", "Gate=maybe"], "choose one of: send, drop"),
        (["--answer", "Gate"], "not of the form QUESTION=ANSWER"),
        (["--input", "x=1"], "input x: there is no such input"),
        (["--task", "caf\udce9"], "not text in this terminal's encoding"),
    ],
)
def test_a_bad_option_stops_before_any_call(project, args, words):
    done = project.run(GATED, "--json", *args, code=2)
    assert words in done.stderr and not done.stdout and not project.model.requests


def test_a_store_that_cannot_be_made(project):
    project.write(".flowc", "a file")
    assert "cannot use the run store" in project.run(CHAIN, code=2).stderr


def test_a_demo_touches_nothing(project):
    spec = GATED | {"inputs": {"ticket": "string"}}
    assert (
        "--demo"
        in project.run(spec, "--input", "ticket=x", env=NO_PROVIDER, code=2).stderr
    )
    done = project.run(spec, "--demo", "--run-id", "r1")
    assert "[demo]" in done.stdout and "samples for these inputs: ticket" in done.stderr
    assert [path.name for path in project.folder.iterdir()] == ["job.yaml"]
    assert "demos are not recorded" in project.flowc("resume", "r1", code=2).stderr


def test_model_text_cannot_command_the_terminal(project):
    hostile = "\x1b]0;title\x07\x9b2J\rgone"
    project.model.script = in_turn(Say(calls=[(hostile, {"a": hostile})]), hostile)
    spec = graph([agent("A", plugins=["TimePlugin"])], "A>Gate", steps=[GATE])
    said = project.run(spec, code=3).stderr
    assert r"Send \x1b]0;title\x07\x9b2J\rgone?" in said
    assert said.replace("\n", "").isprintable()


def test_runs_are_listed_and_deleted(project):
    assert "No runs" in project.flowc("runs").stderr
    project.run(CHAIN, "--run-id", "done")
    project.run(GATED, "--run-id", "open", code=3)
    rows = [line.split() for line in project.flowc("runs").stdout.splitlines()]
    assert [row[:3] + row[4:6] + row[7:] for row in rows[1:]] == [
        ["open", "job", "waiting", "1", "30", "for", "Gate"],
        ["done", "job", "completed", "2", "60"],
    ]
    project.flowc("runs", "--delete-older-than", "1h")
    assert len(project.flowc("runs", "--json").json) == 2
    project.flowc("runs", "--delete-older-than", "0s")
    assert [run["runId"] for run in project.flowc("runs", "--json").json] == ["open"]
    project.flowc("runs", "--delete", "open")
    assert "no run open" in project.flowc("runs", "--delete", "open", code=2).stderr


def test_a_moved_project_keeps_its_runs(project, monkeypatch):
    project.model.script = speaker
    project.write("first/job.yaml", GATED)
    monkeypatch.chdir("first")
    project.run("job.yaml", "--run-id", "r1", code=3)
    monkeypatch.chdir((project.folder / "first").rename(project.folder / "second"))
    assert project.flowc("resume", "r1", "--answer", "Gate=send").stdout == "B\n"


def test_python_and_the_commands_resume_each_others_runs(project):
    module = project.module(GATED | {"output": {"reply": "{{ B }}"}})
    with pytest.raises(Waiting):
        module.workflow.run_sync(module.Inputs(), store=Store(), run_id="r1")
    assert project.flowc("resume", "r1", "--answer", "Gate=send").json == {
        "reply": "hello"
    }
    project.run("job.yaml", "--run-id", "r2", code=3)
    for run_id in ("r1", "r2"):
        resumed = module.workflow.resume(
            run_id, store=Store(), answers={"Gate": "send"}
        )
        assert asyncio.run(resumed).output.reply == "hello"
    assert project.speakers == ["A", "B", "A", "B"]


def test_an_incomplete_run_goes_further_once_its_limit_is_raised(project):
    def script(request):
        if not request.schema:
            return "words"
        return {
            "reason": "",
            "is_request_satisfied": project.speakers.count("A") == 2,
            "is_in_loop": False,
            "is_progress_being_made": True,
            "next_speaker": "A",
            "instruction": "Go on.",
        }

    def team(rounds):
        return {
            "task": "t",
            "agents": [agent("A")],
            "manager": {"maxRoundCount": rounds},
        }

    project.model.script = script
    first = project.run(team(1), "--run-id", "r1", "--json", code=4).json
    assert project.flowc("resume", "r1", "--json", code=4).json == first
    assert len(project.model.requests) == first["usage"]["modelCalls"]
    project.write("job.yaml", team(5))
    assert project.flowc("resume", "r1").stdout == "words\n"
    assert project.speakers.count("A") == 2

"""Whole runs on a real Temporal server, with one healthy worker."""

import base64
import json
import os
import random
import sys

from flowc_runtime import File
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, agent, graph, speaker
from support.sample_files import PNG
from support.temporal import free_port

TOOLS = '''
    import base64, os
    from flowc_runtime import Context

    def dump() -> str:
        """Much text that does not compress."""
        return base64.b64encode(os.urandom(3_000_000)).decode()

    def key() -> str:
        """The worker's key."""
        return "key " + os.environ["OPENAI_API_KEY"]

    def echo(said: str) -> str:
        """Says whether it got the key."""
        return f"real: {os.environ['OPENAI_API_KEY'] in said}"

    def order(previous, context: Context):
        context.emit("note", os.environ["OPENAI_API_KEY"])
        return {"z": 1, "a": 2}

    def big(previous):
        return dump()

    def wrap(text):
        return f"<{text}>"
'''


def ledger(done):
    flags = {"is_in_loop": False, "is_progress_being_made": True}
    said = {"reason": "so", "next_speaker": "A", "instruction": "Go."}
    return {"is_request_satisfied": done, **flags, **said}


def test_every_workflow_type_gives_what_it_gives_locally(project, cluster):
    typed = agent("A", output={"z": "integer", "a": ["string"]})
    looping = agent("B", forEach="A.a", prompt="{{ item }}")
    roles = ("planner", "researcher", "critic", "synthesizer")
    specs = {
        "graph": graph(
            [typed, looping], "A>B", output={"z": "{{ A.z }}", "b": "{{ B }}"}
        ),
        "concurrent": {
            "workflowType": "Concurrent",
            "agents": [agent("Z"), agent("A")],
            "orchestration": {"concurrent": {"participantAgents": ["Z", "A"]}},
        },
        "magentic": {"agents": [agent("A")], "manager": {"maxRoundCount": 1}},
        "handoff": graph("AB", "A>B", workflowType="Handoff"),
        "research": {
            "workflowType": "DeepResearch",
            "deepResearch": {r: agent(r, plugins=["TimePlugin"]) for r in roles},
        },
    }
    answers = {
        "planner": [{"subQuestion": "Why?", "searchHints": []}],
        "researcher": {"summary": "Because.", "sources": []},
        "critic": "OK",
    }

    def script(request):
        if "next_speaker" in json.dumps(request.schema):
            return ledger(done=False)
        if "transfer_to_B" in request.tools:
            return Say(calls=[("transfer_to_B", {})])
        if speaker(request) == "A" and request.schema:
            return {"z": 1, "a": ["x", "y"]}
        return answers.get(
            speaker(request), f"{speaker(request)} ✓ {len(request.text)}"
        )

    project.model.script = script
    for name, spec in specs.items():
        project.write(f"specs/{name}.yaml", {"task": "the task", **spec})
    cluster.worker("specs")
    for name in specs:
        spec, code = f"specs/{name}.yaml", 4 if name == "magentic" else 0
        far = cluster.run("--events", "far.jsonl", spec=spec, code=code).json
        near = project.run(spec, "--json", "--events", "near.jsonl", code=code).json
        assert json.dumps(far | {"runId": ""}) == json.dumps(near | {"runId": ""})
        far_events, near_events = (
            sorted((e["type"], e.get("place", "")) for e in project.events(file))
            for file in ("far.jsonl", "near.jsonl")
        )
        assert far_events == near_events


def test_secrets_reach_tools_and_stay_out_of_the_history(project, cluster):
    project.write("tools.py", TOOLS)
    steps = [{"name": "F", "function": "tools:order"}]
    tooled = agent("A", plugins=["tools:key", "tools:echo"])
    project.write(
        "job.yaml", graph([tooled], "A>F", steps=steps, output="{{ A }} {{ F }}")
    )
    forged = "${secret:OPENAI_API_KEY:raw}"
    project.model.script = in_turn(
        Say(calls=[("key", {})]),
        Say(calls=[("echo", {"said": API_KEY}), ("echo", {"said": forged})]),
        f"it is {API_KEY}",
    )
    cluster.worker()
    done = cluster.run("--task", f"use {API_KEY}", "--events", "events.jsonl", env={})
    assert done.json["output"] == f'it is {API_KEY} {{"z": 1, "a": 2}}'
    last = project.model.requests[-1]
    assert last.results == [f"key {API_KEY}", "real: True", "real: False"]
    assert f"use {API_KEY}" in last.text
    history = cluster.history_text()
    assert "it is" in history
    assert API_KEY not in history + done.stderr + project.read("events.jsonl")
    assert [e["data"] for e in project.events() if e["type"] == "custom"] == ["***"]
    assert API_KEY not in cluster.resume().stdout


def test_large_data_is_kept_once_and_within_limits(project, cluster):
    project.write("tools.py", TOOLS)
    tooled = agent("A", plugins=["tools:dump"])
    project.write("job.yaml", graph([tooled], contextBudget={"strategy": "truncate"}))
    steps = [
        {"name": "F", "function": "tools:big"},
        {"name": "Q", "ask": "Go on?"},
        {"name": "G", "function": "tools:wrap", "with": {"text": "See: {{ F }}"}},
    ]
    project.write("big.yaml", graph([], "F>Q Q>G", steps=steps))
    project.write("task.yaml", graph("A", inputs={"t": "string"}))
    project.write("t.txt", base64.b64encode(random.Random(1).randbytes(2_100_000)))
    project.model.script = in_turn(Say(calls=[("dump", {})]), "end")
    cluster.worker("job.yaml", "big.yaml")
    done = cluster.run()
    assert done.json["output"] == "end"
    assert 700_000 < cluster.describe().history_size_bytes < 1_000_000

    cluster.run(spec="big.yaml", code=3)
    assert len(cluster.resume("--answer", "Q=y").json["output"]) == 4_000_007
    assert 3_000_000 < cluster.describe().history_size_bytes < 3_500_000

    refused = cluster.run("--input-file", "t=t.txt", spec="task.yaml", code=2)
    assert "the run's input is 2.2 MB" in refused.stderr


def test_a_failed_run_resumes_without_paying_twice(project, cluster):
    slow = agent("Slow", timeoutSeconds=1, continueOnError=True)
    steps = [{"name": "Q", "ask": "Go on?"}]
    spec = graph(["A", slow, "B"], "A>Slow Slow>Q Q>B", steps=steps)
    spec |= {
        "inputs": {"class": {"type": "string", "default": "economy"}},
        "output": "{{ inputs.class }}",
        "defaults": {"modelId": "m"},
        "prices": {"m": {"input": 0, "output": 1000}},
    }
    project.write("job.yaml", spec)
    replies = {"A": "a", "Slow": Say("late", delay=30), "B": Fail(400, "bad day")}
    project.model.script = lambda request: replies[speaker(request)]
    cluster.worker()
    failed = cluster.run("--input", "class=first", "--answer", "Q=yes", code=1)
    assert "bad day" in failed.json["error"]
    assert (
        f"flowc resume {cluster.run_id} --temporal {cluster.address}" in failed.stderr
    )
    cluster.resume(code=1)
    replies["B"] = "b"
    usage = cluster.resume().json["usage"]
    assert (usage["modelCalls"], usage["costUsd"]) == (2, 0.02)
    assert cluster.resume().json["output"] == "first"
    assert project.speakers == ["A", "Slow", "B", "B", "B"]
    again = project.run("job.yaml", "--run-id", cluster.run_id, *cluster.flags, code=2)
    assert "there is already a run" in again.stderr


def test_questions_wait_for_their_own_answers(project, cluster):
    ask = {"name": "Q", "ask": "Pay {{ item }}?", "choices": ["yes", "no"]}
    steps = [ask | {"forEach": "inputs.who"}]
    spec = graph(["A", "Side"], "A>Q A>Side", steps=steps, inputs={"who": ["string"]})
    project.write("job.yaml", spec | {"output": "{{ Q }}"})
    project.model.script = lambda r: Say("hi", delay=0.5 * (speaker(r) == "Side"))
    cluster.worker()
    waiting = cluster.run("--input", 'who=["rent", "tax"]', code=3)
    asked = [(q["id"], q["text"]) for q in waiting.json["questions"]]
    assert asked == [("Q#1", "Pay rent?"), ("Q#2", "Pay tax?")]
    assert waiting.json["usage"]["modelCalls"] == 2
    assert f"--temporal {cluster.address} --answer 'Q#1=yes|no'" in waiting.stderr
    assert "by id" in cluster.resume("--answer", "Q=yes", code=2).stderr
    assert "one of: yes, no" in cluster.resume("--answer", "Q#1=eh", code=2).stderr
    assert "task was changed" in cluster.resume("--task", "other", code=2).stderr
    left = cluster.resume("--answer", "Q#1=no", code=3).json["questions"]
    assert [question["id"] for question in left] == ["Q#2"]
    assert cluster.resume("--answer", "Q#2=yes").json["output"] == ["no", "yes"]
    assert project.speakers == ["A", "Side"]


def test_settings_are_read_as_temporals_own_tools_read_them(project, cluster):
    project.write("job.yaml", graph("A"))

    def resume(*flags, **env):
        return project.flowc("resume", "nope", "--temporal", *flags, code=2, env=env)

    assert "no run nope" in resume(TEMPORAL_ADDRESS=cluster.address).stderr
    profile = f'[profile.prod]\naddress = "{cluster.address}"\nnamespace = "shop"\n'
    file = os.path.abspath(project.write("temporal.toml", profile))
    refused = resume(TEMPORAL_CONFIG_FILE=file, TEMPORAL_PROFILE="prod")
    assert "no namespace shop" in refused.stderr
    # A key turns TLS on, which this server does not speak.
    refused = resume(cluster.address, TEMPORAL_API_KEY="tmprl-0123456789")
    assert "cannot reach Temporal" in refused.stderr
    assert "tmprl-0123456789" not in refused.stderr
    nobody = f"127.0.0.1:{free_port()}"
    assert f"cannot reach Temporal at {nobody}" in resume(nobody).stderr


def test_a_missing_extra_names_its_install_command(project, monkeypatch):
    for name in [name for name in sys.modules if "temporal" in name.partition(".")[2]]:
        if name.startswith("flowc_runtime"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "temporalio", None)
    project.write("job.yaml", graph("A"))
    refused = project.flowc("worker", "job.yaml", code=2)
    assert "pip install 'path/to/flowc[temporal]'" in refused.stderr


def test_a_spec_and_its_built_module_share_a_queue_until_it_is_edited(project):
    from flowc.project.loading import load
    from flowc_runtime.temporal.connecting import task_queue

    spec = graph([agent("A", prompt="{{ task }} and some more words. " * 9)])
    built = task_queue(project.module(spec).workflow)
    assert task_queue(load(project.folder / "job.yaml").workflow) == built
    project.write("job.yaml", spec | {"task": "the  task"})
    assert task_queue(load(project.folder / "job.yaml").workflow) != built


def test_files_larger_than_a_payload_reach_workers_and_later_executions(
    project, cluster
):
    first, second = (File(PNG + os.urandom(2_500_000), "image/png") for _ in "ab")
    project.write("scan.png", first.data)
    spec = graph(
        [agent("A", attach=["inputs.scan"]), agent("B", attach=["inputs.scan"])],
        "A>Gate Gate>B",
        steps=[{"name": "Gate", "ask": "Go on?"}],
        inputs={"scan": "file"},
    )
    project.write("job.yaml", spec)
    project.model.script = in_turn("seen", Fail(400), "seen again")
    cluster.worker()
    cluster.run("--input", "scan=scan.png", code=3)
    project.write("scan.png", second.data)
    cluster.resume("--answer", "Gate=yes", code=1)
    assert (
        "inputs.scan was changed"
        in cluster.resume("--input", "scan=scan.png", code=2).stderr
    )
    assert cluster.resume().json["output"] == "seen again"
    assert [first.base64 in json.dumps(r.body) for r in project.model.requests] == [
        True
    ] * 3


def test_a_delegate_waits_for_an_approval_and_keeps_its_history(project, cluster):
    project.write("tools.py", TOOLS)
    echo = {"use": "tools:echo", "with": {"said": "fixed"}}
    helper = agent("B", plugins=[echo], approveTools=["echo"], keepHistory=True)
    project.write("job.yaml", graph([agent("A", delegates=["B"]), helper]))
    asks = Say(calls=[("ask_B", {"request": "One."}), ("ask_B", {"request": "Two."})])
    project.model.script = in_turn(asks, Say(calls=[("echo", {})]), "1", "2", "done")
    cluster.worker()
    cluster.run(code=3)
    assert cluster.resume("--answer", "B.echo=approve").json["output"] == "done"
    *_, second, last = project.model.requests
    assert (second.results, last.results) == (["real: False"], ["1", "2"])
    assert len(project.model.requests) == 5

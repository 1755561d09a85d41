"""Runs whose workers die, change or never come."""

import signal
import threading
import time
from datetime import timedelta

from flowc_runtime.temporal import workflows
from support.model_server import Say
from support.project import agent, graph, speaker, wait_for

EFFECTS = '''
    import asyncio, pathlib, time

    def _mark(name):
        with open("marks", "a") as marks:
            marks.write(name + "\\n")
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
        return name

    def pay() -> str:
        """Pays."""
        return _mark("pay")

    def once(previous):
        return _mark("once")

    async def awaited(previous):
        return await asyncio.to_thread(_mark, "once")

    def again(previous):
        return _mark("again")
'''


def marks(project):
    there = (project.folder / "marks").exists()
    return sorted(project.read("marks").split()) if there else []


def test_another_worker_repeats_only_what_is_safe_to_repeat(
    project, cluster, collector
):
    project.write("effects.py", EFFECTS)
    agents = ["S", "Model", agent("Payer", plugins=["effects:pay"])]
    steps = [{"name": "Again", "function": "effects:again", "retries": 1}]
    output = "{{ Model }} {{ Again }} {{ Payer }}"
    edges = "S>Model S>Payer S>Again"
    project.write("job.yaml", graph(agents, edges, steps=steps, output=output))

    def script(request):
        if speaker(request) == "Payer":
            return request.results[0] if request.results else Say(calls=[("pay", {})])
        first = speaker(request) == "Model" and project.speakers.count("Model") == 1
        return Say("said", delay=60 * first)

    project.model.script = script
    spans, tracing = collector.spans, collector.env
    first, run = cluster.worker(env=tracing, is_watched=True), cluster.start()
    wait_for(lambda: marks(project) == ["again", "pay"] and "Model" in project.speakers)
    wait_for(lambda: len(spans) == 3)
    first.kill()
    first.wait()
    project.write("go", "")
    second = cluster.worker(env=tracing)
    done = project.finish(run, 4)
    output, (warning,) = done.json["output"], done.json["warnings"]
    assert output.startswith("said again Error") and "outcome is unknown" in output
    assert "pay()" in warning and done.stderr.count("S: done") == 1
    assert marks(project) == ["again", "again", "pay"]
    assert sorted(project.speakers) == ["Model", "Model", "Payer", "Payer", "S"]

    second.terminate()
    assert second.wait(30) == 0
    assert len({span.span_id for span in spans}) == len(spans)
    assert len({span.trace_id for span in spans}) == 1
    from_first, from_second = spans[1], spans[-1]
    assert (from_first.name, from_second.name) == (
        "invoke_agent S",
        "invoke_workflow job",
    )
    assert from_first.parent_span_id == from_second.span_id


def test_ctrl_c_cancels_and_interrupted_functions_need_redo(project, cluster):
    project.write("effects.py", EFFECTS)
    steps = [{"name": name, "function": "effects:awaited"} for name in "FG"]
    project.write(
        "job.yaml", graph("A", "A>F A>G", steps=steps, output="{{ F }} {{ G }}")
    )
    cluster.worker(is_watched=True)
    run = cluster.start()
    wait_for(lambda: len(marks(project)) == 2)
    run.send_signal(signal.SIGINT)
    assert project.finish(run, 130).json["status"] == "cancelled"
    project.write("go", "")
    assert "--redo F --redo G" in cluster.resume(code=1).stderr
    assert "--redo G" in cluster.resume("--redo", "F", code=1).stderr
    assert len(marks(project)) == 2
    assert cluster.resume("--redo", "F", "--redo", "G").json["output"] == "once once"
    assert (len(marks(project)), project.speakers) == (4, ["A"])


def test_a_run_whose_worker_died_moves_to_an_edited_spec(project, cluster, monkeypatch):
    def spec(prompt):
        return graph(["A", agent("B", prompt=prompt)], "A>B")

    project.write("job.yaml", spec("old"))
    project.model.script = lambda r: Say(r.text, delay=60 * (r.text == "old"))
    old = cluster.worker(is_watched=True)
    cluster.submit()
    wait_for(lambda: "B" in project.speakers)
    old.kill()
    project.write("job.yaml", spec("new"))
    monkeypatch.setattr("flowc_runtime.temporal.follower.PATIENCE_SECONDS", 0.2)
    threading.Timer(0.5, cluster.worker, kwargs={"env": project.provider}).start()
    done = cluster.resume()
    assert f"flowc worker job.yaml --temporal {cluster.address}" in done.stderr
    assert (done.json["output"], project.speakers) == ("new", ["A", "B", "B"])


def test_a_paused_worker_cannot_pay_twice(project, cluster, monkeypatch):
    project.write("effects.py", EFFECTS)
    steps = [{"name": "Q", "ask": "Go on?"}, {"name": "F", "function": "effects:once"}]
    project.write("job.yaml", graph("A", "Q>A A>F", steps=steps, start="Q"))
    # A paused worker keeps each task that reaches it for this long.
    monkeypatch.setattr(workflows, "TASK_TIMEOUT", timedelta(seconds=2))
    paused = cluster.worker(is_watched=True)

    def script(request):
        if len(project.speakers) == 1:
            paused.send_signal(signal.SIGSTOP)
        return "said"

    project.model.script = script
    cluster.run(code=3)
    cluster.signal({"key": "Q#1:ask", "value": "yes"})
    wait_for(lambda: project.speakers)
    cluster.worker()
    wait_for(lambda: marks(project))
    paused.send_signal(signal.SIGCONT)
    time.sleep(1)
    paused.terminate()
    assert paused.wait(40) == 0
    project.write("go", "")
    assert cluster.resume().json["output"] == "once"
    assert (marks(project), project.speakers) == (["once"], ["A", "A"])


def test_sigterm_finishes_the_calls_under_way_and_the_run_moves_on(project, cluster):
    project.write("effects.py", EFFECTS)
    steps = [
        {"name": "Q", "ask": "Go on?"},
        {"name": "F", "function": "effects:once", "forEach": "inputs.all"},
        {"name": "R", "ask": "Done?"},
    ]
    spec = graph([], "Q>F F>R", steps=steps, inputs={"all": ["integer"]})
    project.write("job.yaml", spec | {"output": "{{ Q }} {{ R }}"})
    first = cluster.worker(options=["--max-calls", "2"])
    run = cluster.start(
        "--input", "all=[1,2,3,4]", "--answer", "Q=a", "--answer", "R=b"
    )
    wait_for(lambda: len(marks(project)) == 2)
    first.terminate()
    wait_for(lambda: "Stopping" in next(project.folder.glob("worker-*")).read_text())
    project.write("go", "")
    assert first.wait(30) == 0
    assert len(marks(project)) == 2
    cluster.worker()
    done = project.finish(run).json
    assert (done["output"], done["warnings"]) == ("a b", [])
    assert len(marks(project)) == 4

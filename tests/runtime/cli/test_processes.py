"""What only a real process shows: signals, pipes, locales and terminals."""

import os
import signal
import subprocess

import pytest

from support.model_server import Say
from support.project import NO_PROVIDER, agent, graph, speaker, wait_for
from support.terminal import Terminal

BANK = '''
    import os, signal

    def note(words):
        with open("log.txt", "a") as file:
            print(words, file=file)
        if os.environ.get("DIE_IN") == words:
            os.kill(os.getpid(), signal.SIGKILL)

    def pay(amount: int) -> str:
        """Pay out."""
        note("pay")
        return "paid"

    def ship(text: str) -> str:
        note("ship")
        return text
'''
SHOP = graph(
    ["A", agent("B", plugins=["bank:pay"])],
    "A>B B>Ship",
    steps=[{"name": "Ship", "function": "bank:ship"}],
)


def test_kill_in_a_model_call_a_tool_and_a_function(project):
    def script(request):
        if speaker(request) == "A":
            return "first"
        if len(project.model.requests) == 2:
            return Say("lost", delay=60)
        return "".join(request.results) or Say(calls=[("pay", {"amount": 5})])

    def status():
        (run,) = project.flowc("runs", "--json").json
        return run["status"], run["usage"]["modelCalls"]

    project.write("bank.py", BANK)
    project.model.script = script
    process = project.start(
        "flowc", "run", project.write("job.yaml", SHOP), "--run-id", "r1"
    )
    wait_for(lambda: len(project.model.requests) == 2)
    assert status() == ("running", 1)
    assert "still running" in project.flowc("resume", "r1", code=2).stderr
    process.kill()
    process.wait()
    assert status() == ("interrupted", 1)

    for victim in ("pay", "ship"):
        project.call(
            "flowc", "resume", "r1", env={"DIE_IN": victim}, code=-signal.SIGKILL
        )
    assert "flowc resume r1 --redo Ship" in project.flowc("resume", "r1", code=1).stderr
    assert project.read("log.txt") == "pay\nship\n"
    assert (
        "outcome is unknown"
        in project.flowc("resume", "r1", "--redo", "Ship", code=4).stdout
    )
    assert project.read("log.txt") == "pay\nship\nship\n"
    assert project.speakers == ["A", "B", "B", "B"] and status() == ("incomplete", 3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signalled_module_is_resumed_without_its_spec(project, number):
    project.module(graph("AB", "A>B"))
    (project.folder / "job.yaml").unlink()
    project.model.script = lambda r: Say("late", delay=60 * (speaker(r) == "B"))
    process = project.start("python", "job_flow.py", "--json")
    wait_for(lambda: len(project.model.requests) == 2)
    process.send_signal(number)
    done = project.finish(process, code=130)
    assert (done.json["status"], done.json["usage"]["modelCalls"]) == ("cancelled", 1)
    assert f"flowc resume {done.json['runId']}" in done.stderr
    project.model.script = speaker
    assert project.flowc("resume", done.json["runId"]).stdout == "B\n"
    assert project.speakers == ["A", "B", "B"]


def test_pipes_and_locales(project):
    project.write(
        "noisy.py",
        """
        import os, sys
        print("importing")
        def work(text):
            os.system("echo from a child")
            assert "rich" not in sys.modules
            return "日本語"
    """,
    )
    project.module(graph([], steps=[{"name": "Wörk", "function": "noisy:work"}]))
    legacy = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUNBUFFERED": None,
    }
    done = project.call("python", "job_flow.py", env=legacy)
    assert done.stdout == "日本語\n" and "from a child" in done.stderr

    reader, closed = os.pipe()
    os.close(reader)
    project.call("python", "job_flow.py", env=legacy, stdout=closed)
    os.close(closed)
    with open("/dev/full", "w") as full:
        said = project.call(
            "python", "job_flow.py", env=legacy, stdout=full, code=1
        ).stderr
    assert "cannot write the result" in said


def test_no_provider_means_a_demo_only_at_a_terminal(project):
    project.module(graph("A"))
    terminal = Terminal(project, "python", "job_flow.py", env=NO_PROVIDER)
    assert terminal.finish() == 0
    assert "DEMO: no model provider" in terminal.text and "[demo]" in terminal.text
    piped = Terminal(
        project, "python", "job_flow.py", env=NO_PROVIDER, stdout=subprocess.DEVNULL
    )
    assert piped.finish() == 2 and "OPENAI_API_KEY" in piped.text


def test_questions_at_a_terminal_come_one_at_a_time(project):
    gates = [
        {"name": n, "ask": f"{n}: {{{{ A }}}}?", "choices": ["yes", "no"]} for n in "XY"
    ]
    spec = graph("ABC", "A>X A>Y A>B B>C", steps=gates, outputFrom=["X", "Y", "C"])
    project.model.script = lambda request: "[bold]hi\x1b]0;title\x07"
    terminal = Terminal(
        project, "flowc", "run", project.write("job.yaml", spec), "--run-id", "r1"
    )
    terminal.expect("X: [bold]hi")
    wait_for(lambda: "C" in project.speakers)
    terminal.type("maybe\n")
    terminal.expect("Type one of the choices")
    assert "Y asks" not in terminal.text
    terminal.type("NO\n")
    terminal.expect("Y asks")
    terminal.type("\x04")
    assert terminal.finish() == 3 and b"\x1b]" not in terminal.raw
    output = project.flowc("resume", "r1", "--answer", "Y=yes").json
    assert (output["X"], output["Y"]) == ("no", "yes")

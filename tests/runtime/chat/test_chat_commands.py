import html

import pytest

from support.model_server import Fail, Say, in_turn
from support.project import agent, graph, wait_for
from support.terminal import Terminal

DESK = graph(
    ["Front", agent("Till", plugins=["till:pay"], approveTools=["pay"])], "Front>Till"
) | {"workflowType": "Handoff"}
TO_THE_TILL, PAY = Say(calls=[("transfer_to_Till", {})]), Say(
    "One moment.", calls=[("pay", {})]
)


@pytest.fixture(autouse=True)
def desk(project):
    project.write(
        "till.py", 'def pay() -> str:\n    """Pays."""\n    return "RECEIPT"\n'
    )
    project.write("job.yaml", DESK)
    project.model.script = in_turn(TO_THE_TILL, PAY, "It is paid.", "You are welcome.")


def turn(project, message, *args, **how):
    return project.run("job.yaml", "--chat", "c", "--task", message, *args, **how)


def test_turns_in_a_store_elsewhere(project):
    there = ("--store", "far away")
    waiting = turn(project, "Pay", "--run-id", "r", *there, code=3)
    assert "flowc resume r --store 'far away' --answer" in waiting.stderr
    assert "waits for an answer" in turn(project, "Well?", *there, code=2).stderr
    page = html.unescape(project.flowc("report", "r", "-o", "-", *there).stdout)
    assert "flowc resume r --store 'far away' --answer Till.pay=approve" in page
    project.write(".env", "FLOWC_STORE=far away\n")
    assert "waiting" in project.flowc("chats").stdout
    assert "would" in project.flowc("resume", "r", "--dry-run").stdout
    project.flowc("resume", "r", "--answer", "Till.pay=approve")
    assert turn(project, "Thanks", "--json").json["agent"] == "Till"
    assert (
        project.flowc("chats", "c").stdout
        == "You: Pay\nTill: It is paid.\n\nYou: Thanks\nTill: You are welcome.\n"
    )
    assert "RECEIPT" in project.flowc("report", "r", "-o", "-").stdout
    assert len(project.flowc("runs", "--json", "--status", "completed").json) == 2
    project.flowc("chats", "--delete", "c")
    assert (
        project.flowc("runs", "--json").json
        == project.flowc("chats", "--json").json
        == []
    )
    assert not (project.folder / ".flowc").exists()


def test_a_turn_needs_its_message(project):
    assert "--task TEXT" in project.run("job.yaml", "--chat", "c", code=2).stderr


def test_in_a_pipe_stdout_has_just_the_answers(project):
    assert (
        "Till.pay asks"
        in project.flowc(
            "chat", "job.yaml", "--chat", "c", stdin="Pay\n", code=3
        ).stderr
    )
    done = project.flowc(
        "chat", "job.yaml", "--chat", "c", stdin="maybe\napprove\r\n\nThanks\n"
    )
    assert done.stdout == "Till: It is paid.\nTill: You are welcome.\n"
    project.model.script = lambda request: Fail(400)
    project.flowc("chat", "job.yaml", stdin="One\nTwo\n", code=1)
    assert len(project.model.requests) == 5


def test_a_demo_keeps_nothing(project):
    done = project.flowc("chat", "job.yaml", "--demo", stdin="One\nTwo\n")
    assert done.stdout == "Till: [demo] answer of Till\n" * 2
    assert not (project.folder / ".flowc").exists()


def test_at_a_terminal(project):
    project.model.script = in_turn(
        TO_THE_TILL, PAY, "It is \x1b[2Jpaid.", Say("never", delay=60)
    )
    terminal = Terminal(project, "flowc", "chat", "job.yaml")
    for words, keys in [
        ("You: ", "Pay\n"),
        ("[approve/deny] > ", "approve\n"),
        ("paid.\r\nYou: ", "More\n"),
    ]:
        terminal.expect(words)
        terminal.type(keys)
    wait_for(lambda: len(project.model.requests) == 4)
    terminal.process.send_signal(2)
    terminal.expect("cancelled.\r\nYou: ")
    terminal.type("\x04")
    assert terminal.finish() == 0
    assert (
        "Front passes to Till\r\nTill: One moment.\r\n  Till calls pay" in terminal.text
    )
    assert terminal.text.count("paid.") == terminal.text.count("passes to") == 1
    assert b"\x1b[2J" not in terminal.raw


def test_a_turn_whose_process_was_killed_can_be_resumed(project):
    project.model.script = in_turn(Say("never", delay=60), "Hello.")
    process = project.start(
        "flowc", "run", "job.yaml", "--chat", "c", "--task", "One", "--run-id", "r"
    )
    wait_for(lambda: project.model.requests)
    assert "still running" in turn(project, "Two", code=2).stderr
    process.kill()
    process.wait()
    project.flowc("resume", "r")
    turn(project, "Two")
    assert project.model.requests[-1].text == "One\nHello.\nTwo"


def test_the_command_that_goes_on_has_the_same_options(project):
    project.write("job.yaml", graph("A", inputs={"shop": {"type": "integer"}}))
    project.model.script = in_turn("Hello.")
    options = "--chat", "c", "--store", "there", "--input", "shop=7", "--model", "m"
    done = project.flowc("chat", "job.yaml", *options, stdin="One\n")
    assert f"To go on: flowc chat job.yaml {' '.join(options)}\n" in done.stderr

"""What a turn has done reaches the next turn, however it ends."""

import asyncio
from dataclasses import dataclass

import pytest

from flowc_runtime import (
    Agent,
    Budget,
    File,
    RunNotFound,
    SetupError,
    StepFailed,
    Store,
    StoreError,
    Waiting,
)
from support.live_runs import alone
from support.model_server import Fail, Say, in_turn
from support.project import agent, graph, wait_for

PAY = Say(calls=[("pay", {})])


@dataclass
class Till:
    paid: int = 0

    def pay(self) -> str:
        """Pays."""
        self.paid += 1
        return f"RECEIPT-{self.paid}"

    def ship(self) -> str:
        """Ships."""
        return "SHIPPED"


def say(chat, *messages, **options):
    return [asyncio.run(chat.send(message, **options)) for message in messages][-1]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.mark.parametrize("ending", ["fails", "fails and is deleted", "is given up"])
def test_its_calls_and_plugin_fields_are_kept(server, store, ending):
    then = Say(calls=[("ship", {})]) if ending == "is given up" else Fail(400)
    server.script = in_turn(PAY, then, PAY, "ok")
    workflow = alone(Agent("A", plugins=[Till], approve_tools=["ship"]))
    chat = workflow.chat("c", store=store)
    with pytest.raises((StepFailed, Waiting)):
        say(chat, "Pay it", run_id="r")
    if ending != "fails":
        store.delete("r")
    say(chat, "Pay the next")
    assert "pay() gave: RECEIPT-1" in server.requests[-1].text
    assert server.requests[-1].results == ["RECEIPT-2"]


@pytest.mark.parametrize("ending", ["fails", "is killed"])
def test_its_vars_are_kept(project, ending):
    project.write("till.py", "def pay(_):\n    return 'RECEIPT'\n")
    pay = {"name": "Pay", "function": "till:pay", "set": {"n": "{{ vars.n + 1 }}"}}
    count = {"n": {"type": "integer", "default": 0}}
    spec = graph("A", "Pay>A", steps=[pay], start="Pay", vars=count)
    project.write("job.yaml", spec | {"output": "{{ vars.n }} {{ A }}"})
    turn = ("run", "job.yaml", "--chat", "c", "--task", "Pay")
    if ending == "fails":
        project.model.script = in_turn(Fail(400), "ok")
        project.flowc(*turn, code=1)
    else:
        project.model.script = in_turn(Say("never", delay=60), "ok")
        process = project.start("flowc", *turn)
        wait_for(lambda: project.model.requests)
        process.kill()
        process.wait()
    assert project.flowc(*turn).stdout == "2 ok\n"


@pytest.mark.parametrize("left", [None, b""])
def test_a_crash_before_its_run_began_blocks_nothing(server, store, monkeypatch, left):
    def die(self, run_id):
        (folder := self.folder / "runs" / run_id).mkdir(parents=True)
        if left is not None:
            (folder / "run.sqlite").write_bytes(left)
        raise ZeroDivisionError

    chat = alone(Agent("A")).chat("c", store=store)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "create", die)
        say(chat, "One")
    assert not chat.is_waiting() and say(chat, "Two").output == "hello"
    assert [run.status for run in store.runs()] == ["completed"]


def test_calls_that_left_the_window_within_a_turn_are_kept(server):
    def script(request):
        if not request.tools:
            return request.text
        return (
            PAY if "Pay" in request.text and "RECEIPT-5" not in request.text else "ok"
        )

    server.script = script
    budget = Budget(history_window_messages=6, summary_max_tokens=2000)
    say(alone(Agent("A", plugins=[Till]), budget=budget).chat(), "Pay five", "Which?")
    assert all(f"RECEIPT-{n}" in server.requests[-1].text for n in range(1, 6))


def test_files_in_vars_are_kept(project):
    docs = {"docs": {"type": "array", "items": {"type": "file"}, "default": []}}
    keeper = agent("Keeper", set={"docs": "{{ vars.docs + [inputs.doc] }}"})
    spec = graph([keeper], inputs={"doc": {"type": "file"}}, vars=docs)
    module = project.module(spec | {"output": "{{ vars.docs }}"})
    files = [File(data, "text/plain") for data in (b"one", b"two")]
    for file in files:
        chat = module.workflow.chat("c", store=Store())
        reply = say(chat, "Keep it", inputs={"doc": file})
    assert (reply.output, reply.warnings) == (files, [])


@pytest.mark.parametrize(
    "settings, replies",
    [
        ({"continueOnError": True}, [PAY, Fail(400)]),
        ({"continueOnError": True, "timeoutSeconds": 3}, [PAY, Say("late", delay=60)]),
        ({"retries": 1}, [PAY, Fail(400), "Paid."]),
    ],
)
def test_a_step_that_failed_knows_its_calls_once(project, settings, replies):
    project.write(
        "till.py", 'def pay() -> str:\n    """Pays."""\n    return "RECEIPT"\n'
    )
    payer = agent("Payer", plugins=["till:pay"], **settings)
    chat = project.module(graph([payer, "Writer"], "Payer>Writer")).workflow.chat()
    project.model.script = in_turn(*replies, "Written.")
    assert say(chat, "Pay it", "Did it work?").agent == "Writer"
    assert [r.results for r in project.model.requests[-2:]] == [["RECEIPT"], []]


@pytest.mark.parametrize("wrong", [{"run_id": "r"}, {"answers": {"Nobody": "yes"}}])
@pytest.mark.parametrize("acts", [[PAY], []])
def test_a_refused_message_leaves_a_failed_turn_open(server, store, wrong, acts):
    server.script = in_turn(*acts, Fail(400), "Paid.")
    chat = alone(Agent("A", plugins=[Till])).chat("c", store=store)
    with pytest.raises(StepFailed):
        say(chat, "Pay it", run_id="r")
    with pytest.raises((SetupError, StoreError)):
        say(chat, "Pay it", **wrong)
    assert asyncio.run(chat.resume()).output == "Paid."
    assert [turn.answer for turn in chat.turns()] == ["Paid."]


def test_an_id_that_is_taken_leads_to_no_other_conversations_run(server, store):
    server.script = in_turn(PAY, "Paid.")
    workflow = alone(Agent("A", plugins=[Till], approve_tools=["pay"]))
    with pytest.raises(Waiting):
        say(workflow.chat("ann", store=store), "Pay it", run_id="message-1")
    bob = workflow.chat("bob", store=store)
    with pytest.raises(StoreError, match="already a run message-1"):
        say(bob, "Hello", run_id="message-1")
    assert not bob.is_waiting()
    with pytest.raises(RunNotFound):
        asyncio.run(bob.resume(answers={"A.pay": "approve"}))
    assert store.info("message-1").status == "waiting"


def test_a_call_that_was_cut_off_is_known_to_the_next_turn(project):
    project.write(
        "till.py",
        '''
        import asyncio

        async def pay(wait: int) -> str:
            """Pays."""
            return await asyncio.sleep(wait, "RECEIPT")
        ''',
    )
    payer = agent("Payer", plugins=["till:pay"], timeoutSeconds=3, continueOnError=True)
    chat = project.module(graph([payer, "Writer"], "Payer>Writer")).workflow.chat()
    calls = [("pay", {"wait": seconds}) for seconds in (0, 60)]
    project.model.script = in_turn(Say(calls=calls), "Sorry.")
    say(chat, "Pay both", "Again")
    seen = project.model.requests[-2].text
    assert "=0) took effect" in seen and "=60) may or may not have taken effect" in seen
    assert chat.turns()[0].answer == "Sorry."

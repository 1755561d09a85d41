import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import pytest

from flowc_runtime import (
    Agent,
    Budget,
    Record,
    RunBusy,
    RunNotFound,
    SetupError,
    StepFailed,
    Store,
    StoreError,
    Waiting,
)
from flowc_runtime.durable.store.chats import ChatFile
from flowc_runtime.teams import handoff
from support import compiling
from support.flows import workflow_of
from support.live_runs import KEY, alone
from support.model_server import Fail, Say, in_turn
from support.project import agent, graph, speaker
from support.virtual_time import run_in_virtual_time

PAY = Say(calls=[("pay", {})])


def pay() -> str:
    """Pays."""
    return "RECEIPT-7"


def sent(request):
    return [
        (m["role"], m["content"] or "")
        for m in request.messages
        if m["role"] != "system"
    ]


def say(chat, *messages, **options):
    return [asyncio.run(chat.send(message, **options)) for message in messages][-1]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(params=["in a store", "in memory"])
def open_chat(request, store):
    """Opens a conversation. In a store, each turn opens it anew."""
    return lambda workflow: workflow.chat(
        "c", store=store if "store" in request.param else None
    )


def test_a_handoff_goes_on_with_the_agent_that_answered(server, open_chat):
    first = Agent("First", instructions="You are <First>.")
    payer = Agent("Payer", instructions="You are <Payer>.", plugins=[pay])
    desk = workflow_of(
        lambda run: handoff(run, first, {first: [payer], payer: [first]}), first, payer
    )
    server.script = in_turn(
        Say(calls=[("transfer_to_Payer", {})]),
        PAY,
        "Paid.",
        Say(calls=[("transfer_to_First", {})]),
        "Bye.",
    )
    chat = open_chat(desk)
    assert say(chat, "Pay it").agent == "Payer"
    assert say(chat, "Thanks").agent == "First"
    assert [speaker(r) for r in server.requests] == [
        "First",
        "Payer",
        "Payer",
        "Payer",
        "First",
    ]
    assert sent(server.requests[3]) == [
        ("user", "Pay it"),
        ("assistant", ""),
        ("tool", "RECEIPT-7"),
        ("assistant", "Paid."),
        ("user", "Thanks"),
    ]
    assert [(t.message, t.answer) for t in chat.turns()] == [
        ("Pay it", "Paid."),
        ("Thanks", "Bye."),
    ]


def test_a_step_keeps_its_tool_results_from_the_others_in_later_turns_too(
    server, open_chat
):
    looker, writer = Agent("Looker", plugins=[pay]), Agent("Writer")

    async def flow(run):
        await run.agent(looker)
        return await run.agent(writer)

    server.script = in_turn(PAY, "looked", "written")
    assert (
        say(open_chat(workflow_of(flow, looker, writer)), "One", "Two").agent
        == "Writer"
    )
    assert [r.results for r in server.requests[3:]] == [["RECEIPT-7"], []]


def test_a_turn_waits_and_no_other_can_begin(server, open_chat):
    server.script = in_turn(PAY, "Paid.", "Yes.")
    chat = open_chat(alone(Agent("A", plugins=[pay], approve_tools=["pay"])))
    with pytest.raises(Waiting) as waiting:
        say(chat, "Pay it")
    with pytest.raises(RunBusy, match="waits for an answer to A.pay") as busy:
        say(chat, "Hello?")
    assert busy.value.run_id == waiting.value.run_id and chat.is_waiting()
    assert asyncio.run(chat.resume(answers={"A.pay": "approve"})).output == "Paid."
    say(chat, "Done?")
    assert server.requests[-1].text == "Pay it\n\nRECEIPT-7\nPaid.\nDone?"
    with pytest.raises(RunNotFound, match="no turn to resume"):
        asyncio.run(chat.resume())


def test_of_two_turns_at_once_one_is_refused(server, open_chat):
    chat = open_chat(alone(Agent("A")))

    async def main():
        return await asyncio.gather(
            chat.send("One"), chat.send("Two"), return_exceptions=True
        )

    first, second = asyncio.run(main())
    assert first.output == "hello" and isinstance(second, RunBusy)
    assert [turn.message for turn in chat.turns()] == ["One"]


def test_a_failed_turn_is_forgotten_unless_it_acted(server, open_chat):
    server.script = in_turn(Fail(400), PAY, Fail(400), "Sorry.")
    chat = open_chat(alone(Agent("A", plugins=[pay])))
    for message in ("Lost", "Pay it"):
        with pytest.raises(StepFailed):
            say(chat, message)
    say(chat, "Pay it, I said")
    first, note, _ = (content for _, content in sent(server.requests[-1]))
    assert first == "Pay it" and "A's call pay() gave: RECEIPT-7" in note


def test_a_failed_turn_can_be_resumed_until_the_conversation_goes_on(server, store):
    server.script = in_turn(Fail(400), "One.", Fail(400), "Three.")
    workflow = alone(Agent("A"))
    chat = workflow.chat("c", store=store)
    with pytest.raises(StepFailed):
        say(chat, "One", run_id="one")
    asyncio.run(workflow.resume("one", store=store))
    with pytest.raises(StepFailed):
        say(chat, "Two", run_id="two")
    say(chat, "Three")
    with pytest.raises(SetupError, match="two was left behind by the conversation c"):
        asyncio.run(workflow.resume("two", store=store))
    with pytest.raises(SetupError, match="one is part of the conversation c"):
        asyncio.run(workflow.resume("one", store=store, rerun=["A"]))
    assert asyncio.run(workflow.resume("one", store=store)).output == "One."
    assert [turn.answer for turn in chat.turns()] == ["One.", "Three."]


@pytest.mark.parametrize("then", ["send", "resume", "list", "delete the run"])
def test_a_crash_before_the_join_loses_nothing(server, store, monkeypatch, then):
    workflow = alone(Agent("A"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ChatFile, "join", lambda *_: 1 / 0)
        say(workflow.chat("c", store=store), "One", run_id="one")
    if then == "resume":
        asyncio.run(workflow.resume("one", store=store))
    elif then == "list":
        assert [chat.turns for chat in store.chats()] == [1]
    elif then == "delete the run":
        store.delete("one")
    say(workflow.chat("c", store=store), "Two")
    assert server.requests[-1].text == "One\nhello\nTwo" and len(server.requests) == 2


@pytest.mark.parametrize("strategy", [None, "truncate"])
def test_nothing_is_summarised_twice(world, strategy):
    calls, numbers = [], count()

    def script(call):
        calls.append(call)
        return f"<S{next(numbers)}>" if call.purpose == "summary" else "ok"

    world.script = script
    workflow = alone(
        Agent("A"), budget=Budget(history_window_messages=8, strategy=strategy)
    )
    for n in range(20):
        run_in_virtual_time(workflow.chat("c", store=world.store).send(f"<M{n}>"))
    asked = [call.messages for call in calls if call.purpose == "answer"]
    assert all(
        len(m) <= 10 and m[0].role == "user" and m[-1].content == f"<M{n}>"
        for n, m in enumerate(asked)
    )
    summarised = "".join(
        c.messages[-1].content for c in calls if c.purpose == "summary"
    )
    shown = "".join(message.content for message in asked[-1])
    if strategy is None:
        assert all((summarised + shown).count(f"<M{n}>") == 1 for n in range(20))
        assert f"<S{next(numbers) - 1}>" in asked[-1][0].content
    else:
        assert not summarised and "<M18>" in shown and "<M10>" not in shown


def test_nor_is_what_was_summarised_for_a_workflow_in_a_handoff(project):
    project.flowc("build", project.write("inner.yaml", graph(["Inner"])))
    members = ["Front", {"name": "Team", "workflow": "inner.yaml"}]
    spec = graph(members, "Front>Team", contextBudget={"historyWindowMessages": 4})
    workflow = project.module(spec | {"workflowType": "Handoff"}).workflow
    transfer = Say(calls=[("transfer_to_Team", {})])
    project.model.script = lambda r: transfer if speaker(r) == "Front" else "ok"
    say(workflow.chat(), *(f"<M{n}>" for n in range(6)))
    summarised = "".join(r.text for r in project.model.requests if not speaker(r))
    assert [summarised.count(f"<M{n}>") for n in range(3)] == [1, 1, 1]


def test_what_no_agent_has_read_is_not_loaded_and_not_lost(world):
    agent, budget = Agent("A"), Budget(history_window_messages=4)
    blind = workflow_of(lambda run: run.agent(agent, "a prompt"), agent, budget=budget)
    for n in range(12):
        run_in_virtual_time(blind.chat("c", store=world.store).send(f"<M{n}>"))
    with closing(ChatFile(next(world.store.folder.glob("chats/*/")))) as file:
        assert (len(file.past(8).entries), file.past(8).backlog) == (8, 16)
    world.clear()
    for message in ("Now read", "Again"):
        run_in_virtual_time(
            alone(agent, budget=budget).chat("c", store=world.store).send(message)
        )
    seen = "".join(message.content for call in world.begun for message in call.messages)
    assert [seen.count(f"<M{n}>") for n in range(11)] == [1] * 11


@dataclass
class Basket:
    items: int = 0

    def add(self) -> int:
        """Adds an item."""
        self.items += 1
        return self.items


def test_plugin_fields_go_on(server, open_chat):
    server.script = lambda r: (
        r.results[-1] if r.messages[-1]["role"] == "tool" else Say(calls=[("add", {})])
    )
    assert (
        say(open_chat(alone(Agent("A", plugins=[Basket]))), "a", "b", "c").output == "3"
    )
    ids = [
        m["tool_call_id"] for m in server.requests[-1].messages if m["role"] == "tool"
    ]
    assert len(set(ids)) == 3


def test_vars_go_on_also_through_a_wait(server, open_chat):
    gate = {"name": "Gate", "ask": "Turn {{ vars.n }}?"}
    spec = graph(
        [agent("A", set={"n": "{{ vars.n + 1 }}"})],
        "A>Gate",
        steps=[gate],
        vars={"n": {"type": "integer", "default": 0}},
        output="{{ vars.n }} {{ Gate }}",
    )
    chat = open_chat(compiling.workflow_of(spec))
    assert say(chat, "One", answers={"Gate": "yes"}).output == "1 yes"
    with pytest.raises(Waiting):
        say(chat, "Two")
    assert asyncio.run(chat.resume(answers={"Gate": "no"})).output == "2 no"


@pytest.mark.parametrize("kind", ["with a prompt", "without one", "a delegate"])
def test_keep_history_goes_on(server, open_chat, kind):
    keeper = agent("Keeper", keepHistory=True, description="Keeps notes.")
    if kind == "a delegate":
        spec = graph([agent("Last", delegates=["Keeper"]), keeper])
    else:
        keeper |= {"prompt": "Note it"} if kind == "with a prompt" else {}
        spec = graph([keeper, "Last"], "Keeper>Last")
    numbers = count(1)

    def script(request):
        if speaker(request) == "Keeper":
            return f"<note {next(numbers)}>"
        asks = request.tools and request.messages[-1]["role"] != "tool"
        return Say(calls=[("ask_Keeper", {"request": "Note it"})]) if asks else "done"

    server.script = script
    say(open_chat(compiling.workflow_of(spec)), "One", "Two", "Three")
    last = [request for request in server.requests if speaker(request) == "Keeper"][-1]
    own = [
        content
        for role, content in sent(last)
        if role == "assistant" and "note" in content
    ]
    assert own == ["<note 1>", "<note 2>"]


class Ticket(Record):
    request: str = "the default"
    tone: str = "kind"


def test_the_message_fills_the_input_that_is_the_task(server):
    a = Agent("A")
    workflow = workflow_of(None, a, inputs=Ticket, task=lambda inputs: inputs.request)
    object.__setattr__(
        workflow, "flow", lambda run, i: run.agent(a, f"{i.request}, {i.tone}")
    )
    say(workflow.chat(inputs={"tone": "curt"}), "Help")
    assert server.requests[0].text == "Help, curt"


def test_listing_and_deleting(server, store):
    workflow, ids = alone(Agent("A")), [
        "ann@example.com",
        "Ann@example.com",
        "../../x y",
    ]
    for chat_id in ids:
        say(workflow.chat(chat_id, store=store), f"My key is {KEY}")
    assert {(c.id, c.turns, c.agent, c.status) for c in store.chats()} == {
        (each, 1, "A", "idle") for each in ids
    }
    files = [path for path in store.folder.rglob("*") if path.is_file()]
    assert not any(
        KEY.encode() in f.read_bytes() or f.stat().st_mode & 0o077 for f in files
    )
    store.delete_chat(ids[0])
    assert (
        {run.chat for run in store.runs()}
        == {c.id for c in store.chats()}
        == {*ids[1:]}
    )
    with pytest.raises(RunNotFound):
        store.delete_chat(ids[0])


def test_what_cannot_be_a_turn_is_refused(server, store):
    workflow = alone(Agent("A"))
    say(workflow.chat("c", store=store), "One")
    with pytest.raises(SetupError, match="not empty"):
        workflow.chat().send(" ")
    with pytest.raises(StoreError, match="cannot be a conversation's id"):
        workflow.chat("")
    with pytest.raises(SetupError, match="c is with job, not other"):
        say(
            compiling.workflow_of(graph("A", name="other")).chat("c", store=store),
            "Two",
        )
    with closing(
        sqlite3.connect(next(store.folder.glob("chats/*/chat.sqlite")))
    ) as sql:
        with sql:
            sql.execute("UPDATE entries SET data = ?", [json.dumps({})])
        with pytest.raises(StoreError, match="damaged"):
            say(workflow.chat("c", store=store), "Two")
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(StoreError, match="has format 2"):
        say(workflow.chat("c", store=store), "Two")
    assert [chat.status for chat in store.chats()] == ["unreadable"]


def test_an_agents_history_is_recorded_with_its_run(server, store):
    server.script = in_turn(PAY, "Paid.")
    workflow = alone(Agent("A", plugins=[pay], approve_tools=["pay"]))
    history = [
        {"role": "user", "content": "EARLIER"},
        {"role": "assistant", "content": "Yes."},
    ]
    with pytest.raises(Waiting):
        asyncio.run(workflow.as_agent().run("Pay", history, store=store, run_id="r"))
    asyncio.run(workflow.resume("r", store=store, answers={"A.pay": "approve"}))
    assert server.requests[-1].text.startswith("EARLIER\nYes.\nPay")

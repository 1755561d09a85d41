import asyncio

import pytest

from flowc_runtime import Agent, Budget, Record, SetupError, Subworkflow, Workflow
from flowc_runtime.teams import magentic
from support.flows import workflow_of
from support.model_server import Say, in_turn


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


FIRST, ADDER = Agent("First"), Agent("Adder", instructions="Add.", plugins=[add])
CHAT = [
    {"role": "user", "content": "I am a pilot."},
    {"role": "assistant", "content": [{"type": "text", "text": "Hello, pilot."}]},
]


async def both(run):
    await run.agent(FIRST)
    return await run.agent(ADDER)


def agent(**budget):
    return workflow_of(both, FIRST, ADDER, budget=Budget(**budget)).as_agent()


def sent(request):
    return [(message["role"], message["content"]) for message in request.messages]


def test_the_history_comes_before_the_text_for_every_agent(project):
    project.model.script = in_turn("one", "two")
    assert asyncio.run(agent().run("Who am I?", CHAT)).output == "two"
    earlier = [("user", "I am a pilot."), ("assistant", "Hello, pilot.")]
    assert [sent(request) for request in project.model.requests] == [
        [*earlier, ("user", "Who am I?")],
        [("system", "Add."), *earlier, ("user", "Who am I?\n\n[First]\none")],
    ]


def test_any_order_of_roles_is_accepted(project):
    roles = ["system", "assistant", "assistant", "user", "user", "tool", "assistant"]
    history = [{"role": role, "content": f"M{n}"} for n, role in enumerate(roles)]
    asyncio.run(agent().run("Hi", [*history, {"role": "assistant", "content": None}]))
    assert all(f"M{n}" in project.model.requests[0].text for n in range(len(roles)))


@pytest.mark.parametrize("strategy", ["summarize", "truncate"])
def test_a_long_history_keeps_to_the_budget(project, strategy):
    history = [
        {"role": ("user", "assistant")[n % 2], "content": f"M{n}; " + "word " * 50}
        for n in range(60)
    ]
    project.model.script = in_turn("short")
    chat = agent(max_input_tokens=1000, tokenizer="chars", strategy=strategy)
    asyncio.run(chat.run("THE-TEXT", history))
    *others, last = project.model.requests
    assert max(len(r.system + r.text) for r in project.model.requests) <= 4000
    assert "M59;" in last.text and "THE-TEXT" in last.text and "M0;" not in last.text
    assert sum("M0;" in r.text for r in others) == (strategy == "summarize")


@pytest.mark.parametrize("history", [["Hi"], [{"role": "user"}], "Hi"])
def test_a_bad_history_is_named(history):
    with pytest.raises(SetupError, match=r"history\[0\] must be a mapping"):
        asyncio.run(agent().run("Hi", history))


def test_a_member_streams_alone_with_its_tools(project):
    project.model.script = in_turn(Say(calls=[("add", {"a": 1, "b": 2})]), "three")

    async def listen():
        return [e async for e in agent().member("Adder").stream("1 + 2?", CHAT)]

    heard = asyncio.run(listen())
    assert "".join(e.text for e in heard if e.type == "text_delta") == "three"
    assert {e.step for e in heard if e.type == "step_started"} == {"Adder"}
    assert project.model.requests[1].results == ["3"]
    assert "I am a pilot." in project.model.requests[0].text


def test_a_member_that_is_a_workflow_keeps_to_the_outer_budget(project):
    project.model.script = in_turn("one")
    inner = Subworkflow("Inner", workflow_of(lambda run: run.agent(FIRST), FIRST))
    budget = Budget(history_window_messages=1, strategy="truncate")
    outer = workflow_of(lambda run: run.workflow(inner), inner, budget=budget)
    asyncio.run(outer.as_agent().member("Inner").run("Who am I?", CHAT))
    assert sent(project.model.requests[0]) == [("user", "Who am I?")]


def test_an_unknown_member_is_named():
    with pytest.raises(SetupError, match="its members are: First, Adder"):
        agent().member("Nobody")


class Ticket(Record):
    ticket: str
    tone: str = "kind"


class Order(Ticket):
    number: int


async def echo(run, inputs):
    return f"{run.task}/{inputs.ticket}"


def test_the_text_fills_a_single_text_input(project):
    one = Workflow("one", echo, inputs=Ticket).as_agent()
    assert asyncio.run(one.run("Hi")).output == "Hi/Hi"
    two = Workflow("two", echo, inputs=Order).as_agent()
    with pytest.raises(SetupError, match="pass inputs=.*number"):
        asyncio.run(two.run("Hi"))
    order = Order(ticket="late", number=7)
    assert asyncio.run(two.run("Hi", inputs=order)).output == "Hi/late"


def test_a_team_sees_the_history(project):
    done = {
        "reason": "r",
        "is_request_satisfied": True,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "Adder",
        "instruction": "",
    }
    project.model.script = in_turn("facts", "plan", done, "answer")
    team = workflow_of(lambda run: magentic(run, FIRST, [ADDER]), FIRST, ADDER)
    assert asyncio.run(team.as_agent().run("Hi", CHAT)).output == "answer"
    assert ["I am a pilot." in r.text for r in project.model.requests] == [True] * 4

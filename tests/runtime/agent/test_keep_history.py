"""An agent that goes on with its own conversation."""

from itertools import pairwise

import pytest

from flowc_runtime import Agent, Budget
from flowc_runtime.core import effects
from flowc_runtime.teams import magentic
from support.fake_effects import FakeEffects, in_turn, seen
from support.flows import calling, results_in, tool, workflow_of
from support.world import pay

A = Agent("A", plugins=[pay], keep_history=True, max_visits=40)
B = Agent("B")


def looking(result="THE-FINDING"):
    """Each visit calls the tool once, and then answers."""

    def script(call):
        if call.purpose == "summary":
            return "so far"
        if call.path[-1] == "A" and call.key.part == "turn1":
            return calling("look")
        return f"answer of {call.key.at('')}"

    def others(effect):
        return (tool("look"),) if isinstance(effect, effects.ListTools) else result

    return FakeEffects(script, others)


def prompted(count):
    async def flow(run):
        return [await run.agent(A, f"Prompt {n}") for n in range(count)][-1]

    return flow


def assert_each_extends_the_last(calls):
    for before, after in pairwise(calls):
        assert after.messages[: len(before.messages)] == before.messages


def test_each_prompt_follows_the_conversation_so_far():
    world = looking()
    world.run(workflow_of(prompted(3), A))
    assert_each_extends_the_last(world.calls)
    assert [m.content for m in world.calls[2].messages] == [
        "Prompt 0",
        "",
        "THE-FINDING",
        "answer of A#1",
        "Prompt 1",
    ]


def test_without_a_prompt_it_is_shown_only_what_is_new():
    async def flow(run):
        for agent in (A, B, A, A, B):
            await run.agent(agent)

    world = looking()
    world.run(workflow_of(flow, A, B))
    assert_each_extends_the_last(world.to("A"))
    said = [m.content for m in world.to("A")[-1].messages if m.role == "user"]
    assert said == ["THE-TASK", "[B]\nanswer of B#1", "Go on."]
    assert "THE-FINDING" not in seen(world.to("B")[-1])


@pytest.mark.parametrize("strategy", ["truncate", "summarize"])
def test_it_keeps_to_the_budget_and_mostly_to_its_prefix(strategy):
    world = looking("word " * 40)
    budget = Budget(max_input_tokens=900, strategy=strategy)
    world.run(workflow_of(prompted(30), A, budget=budget))
    calls = world.to("A")
    for call in calls:
        assert len(seen(call).split()) < 900
        assert call.messages[0].role == "user" and call.messages[0].content
        assert f"Prompt {call.key.visits[0].number - 1}" in seen(call)
    breaks = sum(
        b.messages[: len(a.messages)] != a.messages for a, b in pairwise(calls)
    )
    assert 0 < breaks <= len(calls) // 6


def test_a_cut_result_can_be_read_on_a_later_visit():
    world = looking("word " * 150 + "THE-END")
    world.script = in_turn(calling("look"), "first", calling("read_more"), "second")
    world.run(workflow_of(prompted(2), A, budget=Budget(max_tool_result_tokens=100)))
    cut, rest = results_in(world.calls[-1])
    assert "truncated" in cut and rest.endswith("THE-END")


def test_each_item_has_its_own_wherever_it_stands_in_the_list():
    async def flow(run):
        for items in (["x", "y", "y"], ["y", "z", "x"]):
            await run.for_each(A, items, lambda item: run.agent(A, item))

    world = looking()
    world.run(workflow_of(flow, A))
    firsts = {c.key.text: seen(c).split("\n") for c in world.calls}
    assert firsts["A#2[0]:turn1"] == ["y", "", "THE-FINDING", "answer of A#1[1]", "y"]
    assert firsts["A#2[1]:turn1"] == ["z"]
    assert firsts["A#2[2]:turn1"] == ["x", "", "THE-FINDING", "answer of A#1[0]", "x"]


def test_a_member_of_a_team_keeps_its_tool_results():
    world, manager = looking(), Agent("Manager")
    member_script = world.script

    def script(call):
        if call.path[-1] != "Manager" or not call.schema:
            return member_script(call)
        return {
            "reason": "",
            "is_request_satisfied": len(world.to("A")) == 4,
            "is_in_loop": False,
            "is_progress_being_made": True,
            "next_speaker": "A",
            "instruction": "Look.",
        }

    world.script = script
    world.run(workflow_of(lambda run: magentic(run, manager, [A]), manager, A))
    assert_each_extends_the_last(world.to("A"))
    assert seen(world.to("A")[-1]).count("answer of A#1") == 1


def test_what_it_kept_is_part_of_the_next_visits_identity():
    def workflow(first):
        async def flow(run):
            await run.agent(A, first)
            return await run.agent(A, "Second")

        return workflow_of(flow, A)

    one, other = (FakeEffects(others=lambda effect: ()) for _ in range(2))
    one.run(workflow("First"))
    other.run(workflow("Another"))
    assert one.calls[1].identity != other.calls[1].identity

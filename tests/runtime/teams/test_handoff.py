import re

import pytest

from flowc_runtime import Agent, LimitReached, Record, StepFailed, Subworkflow
from flowc_runtime.core.effects import ListTools
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.teams import handoff
from support.budget_oracle import assert_well_formed
from support.fake_effects import FakeEffects, in_turn, seen
from support.flows import assert_distinct_keys, calling, tool, workflow_of

TRIAGE = Agent("Triage", plugins=[len])
REFUNDS, SALES = Agent("Refunds", description="Pays back"), Agent("Sales")
TO_REFUNDS = calling("transfer_to_Refunds")


def desk(*targets, start=TRIAGE):
    targets = targets or (REFUNDS, SALES)
    edges = {start: targets, targets[0]: [start]}
    return workflow_of(lambda run: handoff(run, start, edges), start, *targets)


def world_of(*replies):
    return FakeEffects(
        in_turn(*replies),
        lambda effect: (tool("look"),) if isinstance(effect, ListTools) else "ORDER-7",
    )


def routes(world):
    return [(event.step, event.to) for event in world.of_type("route_chosen")]


def test_the_conversation_passes_on():
    world = world_of(
        calling("look", said="Checking."),
        calling("transfer_to_Refunds", said="Over to you.", note="It was paid twice"),
        "refunded",
    )
    assert world.run(desk()).output == "refunded"
    offered = {t.name: t.description for t in world.calls[0].tools}
    assert list(offered) == ["look", "transfer_to_Refunds", "transfer_to_Sales"]
    assert "Pays back" in offered["transfer_to_Refunds"]
    assert seen(world.to("Refunds")[0]) == (
        "THE-TASK\n\n[Triage called look({})]\nORDER-7\n\n[Triage]\nChecking.\n\n"
        "Over to you.\n\nIt was paid twice\n\n(Transferred to Refunds.)"
    )
    assert routes(world) == [("Triage", "Refunds")]


def test_the_first_of_two_transfers_wins_and_other_calls_are_made():
    world = world_of(
        calling("transfer_to_Sales", "look", "transfer_to_Refunds"), "sold"
    )
    world.run(desk())
    assert world.speakers == ["Triage", "Sales"] and "ORDER-7" in seen(world.calls[1])


def test_a_transfer_written_as_text_is_not_the_answer():
    assert world_of("`transfer_to_Sales()`", "sold").run(desk()).output == "sold"


def test_max_visits_ends_a_ping_pong():
    world = world_of(*[TO_REFUNDS, calling("transfer_to_Triage")] * 11)
    with pytest.raises(LimitReached, match=r"Triage reached maxVisits \(10\)"):
        world.run(desk())
    assert len(world.calls) == 20
    assert_distinct_keys(world)
    assert_well_formed(world.calls[-1])


NAMES = ["a b", "a_b", "a.b", "Возврат", "Продажи", "x" * 70, "x" * 71, "2"]


@pytest.mark.parametrize("index", range(len(NAMES)))
def test_any_names_give_safe_distinct_tools(index):
    def script(call):
        if call.path != ("Start",):
            return call.path[-1]
        names = [tool.name for tool in call.tools]
        assert len(set(names)) == len(NAMES) and names[1] == "transfer_to_a_b"
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
        return calling(names[index])

    flow = desk(*map(Agent, NAMES), start=Agent("Start"))
    assert FakeEffects(script).run(flow).output == NAMES[index]


class Refund(Record):
    cents: int


def test_a_typed_agent_may_transfer_or_answer():
    typed = Agent("Refunds", output=Refund)
    world = world_of(TO_REFUNDS, "Five dollars.", '{"cents": 500}')
    assert world.run(desk(typed)).output == Refund(cents=500)


def test_a_workflow_always_answers():
    sub = Subworkflow("Refunds", workflow_of(lambda run: run.agent(SALES), SALES))
    world = world_of(calling("transfer_to_Refunds", said="Paid twice."), "refunded")
    assert world.run(desk(sub)).output == "refunded"
    assert "Paid twice." in seen(world.calls[1]) and not world.calls[1].tools


def test_a_templated_copy_keeps_its_edges():
    copy = TRIAGE.with_instructions("Today is Monday.")
    flow = workflow_of(lambda run: handoff(run, copy, {TRIAGE: [SALES]}), TRIAGE, SALES)
    assert world_of(calling("transfer_to_Sales"), "sold").run(flow).output == "sold"


def test_a_failure_fails_the_run_or_goes_back_to_the_sender():
    with pytest.raises(StepFailed, match="Refunds failed"):
        world_of(TO_REFUNDS, EffectFailed("down")).run(desk())
    world = world_of(TO_REFUNDS, EffectFailed("down"), "sorry")
    assert world.run(desk(Agent("Refunds", continue_on_error=True))).output == "sorry"
    assert routes(world) == [("Triage", "Refunds"), ("Refunds", "Triage")]
    assert "down" in seen(world.calls[-1])


@pytest.mark.parametrize("output", [str, Refund])
def test_a_bound_agent_transfers_by_naming_the_tool(output):
    world = FakeEffects(others=lambda call: "transfer_to_Sales")
    world.bound = {"Start"}
    flow = desk(start=Agent("Start", output=output))
    assert world.run(flow).output == "Sales says hi"


def test_a_demo_makes_a_transfer_and_ends():
    result = desk().run_sync(Record(), demo=True)
    assert (result.status, result.output) == ("completed", "[demo] answer of Refunds")

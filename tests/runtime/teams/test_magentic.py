import asyncio
from itertools import count

import pytest

from flowc_runtime import (
    Agent,
    Budget,
    LimitReached,
    Record,
    StepFailed,
    Subworkflow,
    Workflow,
)
from flowc_runtime.core.effects import Ask, ListTools
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.teams import magentic
from flowc_runtime.teams import magentic_prompts as prompts
from support.budget_oracle import Summariser, assert_well_formed, size, text_of
from support.fake_effects import FakeEffects, in_turn, seen
from support.flows import assert_distinct_keys, calling, tool, workflow_of

MANAGER = Agent("Manager")
CODER, TESTER = Agent("Coder", description="Writes code"), Agent("Tester")


def ledger(speaker="Coder", *, done=False, progress=True, loop=False):
    return {
        "reason": "because",
        "is_request_satisfied": done,
        "is_in_loop": loop,
        "is_progress_being_made": progress,
        "next_speaker": speaker,
        "instruction": f"DO-IT-{speaker}",
    }


DONE, STUCK = ledger(done=True), ledger(progress=False)


def team(*members, manager=MANAGER, budget=None, **settings):
    members = members or (CODER, TESTER)
    return workflow_of(
        lambda run: magentic(run, manager, members, **settings),
        manager,
        *members,
        budget=budget or Budget(),
    )


def managed(*ledgers, member=lambda call: f"{call.path[-1]} did it", **world):
    next_ledger, notes = in_turn(*ledgers), count(1)
    summary = world.pop("summary", None)

    def script(call):
        if call.purpose == "summary":
            return summary(call)
        if call.path != ("Manager",):
            return member(call)
        return next_ledger(call) if call.schema else f"NOTE-{next(notes)}"

    return FakeEffects(script, **world)


def members(world):
    return [name for name in world.speakers if name != "Manager"]


def asked_for(world, request):
    return [call for call in world.to("Manager") if seen(call).endswith(request)]


def test_it_delegates_until_satisfied():
    world = managed(ledger("Coder"), ledger("Tester"), DONE)
    result = world.run(team())
    assert (result.status, result.output) == ("completed", "NOTE-3")
    assert seen(world.to("Tester")[0]) == (
        "THE-TASK\n\n[Manager to Coder]\nDO-IT-Coder\n\n[Coder]\nCoder did it\n\n"
        "[Manager to Tester]\nDO-IT-Tester"
    )
    first = world.to("Manager")[2]
    assert first.schema["properties"]["next_speaker"]["enum"] == ["Coder", "Tester"]
    assert all(part in seen(first) for part in ("Writes code", "NOTE-1", "NOTE-2"))
    assert "Tester did it" in seen(asked_for(world, prompts.ANSWER)[0])
    assert [event.round for event in world.of_type("round_started")] == [1, 2, 3]
    assert_distinct_keys(world)


@pytest.mark.parametrize("bad", [{}, ledger("Nobody", done=True), "All done!"])
def test_a_bad_ledger_is_never_success(bad):
    with pytest.raises(
        StepFailed, match="Manager failed: its answer was still invalid"
    ):
        managed(bad).run(team())


def test_the_round_limit_is_incomplete_and_not_bound_by_default_visits():
    world = managed(ledger())
    assert world.run(team(max_rounds=12)).status == "incomplete"
    assert members(world) == ["Coder"] * 12 and asked_for(world, prompts.BEST_ANSWER)
    assert "maxRoundCount (12)" in world.of_type("warning")[0].message


def test_the_manager_is_told_that_a_plan_is_not_yet_work():
    world = managed(ledger(), DONE)
    world.run(team())
    assert asked_for(world, prompts.NOBODY_HEARD) == [world.to("Manager")[2]]
    assert not world.of_type("notice")
    alone = managed(DONE)
    alone.run(team())
    assert "asked no member" in alone.of_type("notice")[0].message


def test_a_members_own_max_visits_holds():
    with pytest.raises(LimitReached, match=r"Coder reached maxVisits \(2\)"):
        managed(ledger()).run(team(Agent("Coder", max_visits=2)))


def test_a_good_round_takes_a_stall_off():
    world = managed(STUCK, ledger(), ledger(loop=True), ledger(), DONE)
    world.run(team(max_stalls=1))
    assert len(members(world)) == 4 and not asked_for(world, prompts.PLAN_AGAIN)


def test_it_replans_with_the_failure_in_view_and_then_clears_it():
    script = in_turn("DEAD-END", "fresh")
    world = managed(STUCK, ledger(loop=True), ledger("Tester"), DONE, member=script)
    assert world.run(team(max_stalls=1)).status == "completed"
    assert "DEAD-END" in seen(asked_for(world, prompts.PLAN_AGAIN)[0])
    assert "DEAD-END" not in seen(world.to("Tester")[0]) + seen(world.calls[-1])
    assert "PLAN:\nNOTE-4" in seen(world.calls[-1])


def test_the_reset_limit_is_incomplete():
    world = managed(STUCK)
    result = world.run(team(max_rounds=50, max_stalls=1, max_resets=2))
    assert result.status == "incomplete" and members(world) == ["Coder"] * 3
    assert len(asked_for(world, prompts.PLAN_AGAIN)) == 2
    assert "Coder did it" in seen(world.calls[-1])


def test_plan_review_takes_feedback_until_approval():
    world = managed(DONE, others=in_turn("Test first", "I do not approve", "Approve"))
    world.run(team(plan_review=True))
    questions = [effect for effect in world.performed if isinstance(effect, Ask)]
    assert [(q.name, q.text[:6]) for q in questions] == [
        ("PlanReview", f"NOTE-{n}") for n in (2, 3, 4)
    ]
    assert "Test first\nI do not approve" in seen(world.to("Manager")[3])
    assert_distinct_keys(world)


def test_the_manager_has_its_own_instructions_and_tools():
    world = FakeEffects(
        in_turn(calling("look"), "facts", "plan", DONE, "answer"),
        lambda effect: (tool("look"),) if isinstance(effect, ListTools) else "FOUND",
    )
    manager = Agent("Manager", instructions="Be terse.", plugins=[len])
    assert world.run(team(manager=manager)).output == "answer"
    assert {call.messages[0].content for call in world.calls} == {"Be terse."}
    assert "FOUND" in seen(world.calls[1])


def test_a_failed_member_fails_the_run():
    with pytest.raises(StepFailed, match="Coder failed: down"):
        managed(ledger(), member=lambda call: EffectFailed("down")).run(team())


def test_a_member_is_retried_and_may_be_allowed_to_fail():
    coder = Agent("Coder", retries=1, timeout_seconds=0.01, continue_on_error=True)
    world = managed(ledger(), DONE, member=lambda call: asyncio.Event().wait())
    assert world.run(team(coder)).status == "completed"
    assert members(world) == ["Coder"] * 2 and "timed out" in seen(world.calls[-1])


class Count(Record):
    passed: int


def test_a_bound_member_gets_the_text_and_a_typed_one_speaks_json():
    turns = ledger("Tester"), ledger("Tester", done=True)
    world = managed(*turns, others=lambda call: {"passed": 3})
    world.bound = {"Tester"}
    world.run(team(Agent("Tester", output=Count)))
    (call,) = [effect for effect in world.performed if effect.path == ("Tester",)]
    assert call.args == ("THE-TASK\n\n[Manager to Tester]\nDO-IT-Tester",)
    assert '[Tester]\n{"passed": 3}' in seen(world.calls[-1])


class Topic(Record):
    topic: str


def inner_workflow(budget):
    writer = Agent("Writer", instructions="word " * 200)

    async def flow(run, inputs):
        return f"{await run.agent(writer)} about {inputs.topic[:8]}"

    return Workflow("inner", flow, inputs=Topic, steps=[writer], budget=budget)


@pytest.mark.parametrize("topic", [None, "cats"])
def test_a_workflow_is_a_member(topic):
    sub = Subworkflow("Sub", inner_workflow(Budget()))
    world = managed(ledger("Coder"), ledger("Sub"), DONE)
    world.run(team(CODER, sub.with_inputs(Topic(topic=topic)) if topic else sub))
    task = seen(world.to("Writer")[0])
    assert all(part in task for part in ("THE-TASK", "Coder did it", "DO-IT-Sub"))
    assert f"[Sub]\nWriter did it about {topic or 'THE-TASK'}" in seen(world.calls[-1])


@pytest.mark.parametrize("tokenizer", ["chars", "tiktoken"])
@pytest.mark.parametrize("strategy", ["summarize", "truncate"])
def test_a_long_conversation_keeps_to_the_budget(tokenizer, strategy):
    budget = Budget(max_input_tokens=1500, tokenizer=tokenizer, strategy=strategy)
    summariser, numbers = Summariser(), count()
    longest = 2000 if strategy == "summarize" else 700

    def member(call):
        number = next(numbers)
        return f"F{number}; " + "long " * [20, 300, longest, 90][number % 4]

    turns = [ledger("Coder"), ledger("Tester"), ledger("Sub")] * 10
    world = managed(*turns, DONE, member=member, summary=summariser)
    sub = Subworkflow("Sub", inner_workflow(budget))
    world.run(team(CODER, TESTER, sub, budget=budget, max_rounds=40))
    for call in world.calls:
        assert size(call, budget) <= 1500
        assert_well_formed(call)
    assert not summariser.read_twice
    known = summariser.known(world.calls[-1])
    assert "F29;" in known and (len(known) == 30 or strategy == "truncate")


def rambling():
    answers = in_turn("fact " * 9000, "plan " * 9000, DONE, "answer")
    script = lambda call: "short" if call.purpose == "summary" else answers(call)
    return FakeEffects(script, lambda review: "approve")


@pytest.mark.parametrize("most", [None, 19_000])
def test_facts_and_a_plan_go_whole(most):
    world = rambling()
    result = world.run(team(budget=Budget(max_input_tokens=most)))
    assert "fact " * 9000 in text_of(world.calls[-1]) and not result.warnings
    assert "plan " * 9000 in text_of(world.calls[-1])


def test_facts_that_do_not_fit_fail_the_manager():
    with pytest.raises(StepFailed, match=r"Manager failed.*maxInputTokens \(1500\)"):
        rambling().run(team(budget=Budget(max_input_tokens=1500)))


def test_a_plan_is_summarised_if_the_spec_says_so_but_reviewed_whole():
    world, budget = rambling(), Budget(max_input_tokens=1500, strategy="summarize")
    result = world.run(team(budget=budget, plan_review=True))
    assert max(size(call, budget) for call in world.calls) <= 1500
    assert "Manager: it was shown only a summary of PLAN" in str(result.warnings)
    (review,) = (effect for effect in world.performed if effect not in world.calls)
    assert "plan " * 9000 in review.text


@pytest.mark.parametrize(("most", "words"), [(None, 40_000), (2000, 1400)])
def test_a_workflow_is_given_the_last_answer_whole(most, words):
    budget, said = Budget(max_input_tokens=most), "long " * words
    member = lambda call: said if call.path == ("Coder",) else "fine"
    world = managed(
        ledger("Coder"), ledger("Sub"), DONE, member=member, summary=Summariser()
    )
    result = world.run(
        team(CODER, Subworkflow("Sub", inner_workflow(budget)), budget=budget)
    )
    assert said in seen(world.to("Writer")[0]) and not result.warnings


def test_a_demo_hears_every_member_once():
    heard = []
    result = team(plan_review=True, max_rounds=1).run_sync(
        Record(), demo=True, on_event=heard.append
    )
    assert result.status == "completed" and "[demo]" in result.output
    steps = [event.step for event in heard if event.type == "step_completed"]
    assert [step for step in steps if step != "Manager"] == ["Coder", "Tester"]

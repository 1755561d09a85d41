import asyncio
import json
from typing import Literal

import pytest
from pydantic import Field

from flowc_runtime import Agent, Record, StepFailed
from flowc_runtime.core.effects import Ask, Call, ListTools, Reply, ToolCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.definitions.validation import strict_schema
from support.budget_oracle import assert_well_formed
from support.fake_effects import FakeEffects, in_turn, seen
from support.flows import assert_distinct_keys, calling, results_in, tool, workflow_of


class Verdict(Record):
    category: Literal["billing", "technical"]
    score: int = Field(ge=0, le=10)


GOOD = '{"category": "billing", "score": 3}'
VERDICT = Verdict(category="billing", score=3)


def world_of(*replies, person="approve"):
    def others(effect):
        if isinstance(effect, ListTools):
            return (tool("look"), tool("pay"))
        return person if isinstance(effect, Ask) else f"{effect.name} gave this"

    return FakeEffects(in_turn(*replies), others)


def ask(world, **settings):
    agent = Agent("A", **settings)
    try:
        return world.run(workflow_of(lambda run: run.agent(agent), agent)).output
    finally:
        assert_distinct_keys(world)
        for call in world.calls:
            assert_well_formed(call)


def tools_run(world):
    return [effect.name for effect in world.performed if isinstance(effect, ToolCall)]


def test_instructions_and_task_go_exactly_as_written():
    world = world_of("  an answer\n")
    assert ask(world, instructions=" Be {brief}.\n") == "  an answer\n"
    sent = [(message.role, message.content) for message in world.calls[0].messages]
    assert sent == [("system", " Be {brief}.\n"), ("user", "THE-TASK")]


@pytest.mark.parametrize(
    "answer",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f"Sure! As [1] says {{roughly}}:\n{GOOD}\nAnything else?",
        '{"category": "billing", "score": 3, "unasked": true}',
        '{"category": "billing", "score": 3.0}',
    ],
)
def test_a_typed_answer_is_found(answer):
    world = world_of(answer)
    assert ask(world, output=Verdict) == VERDICT
    assert [call.schema for call in world.calls] == [strict_schema(Verdict)]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("billing", "no JSON object"),
        ('{"category": "sales", "score": 3}', "category: Input should be"),
        ('{"category": "billing"}', "score: Field required"),
        ('{"category": "billing", "score": "3"}', "score: Input should be a valid int"),
        ('{"category": "billing", "score": 3.5}', "score: Input should be a valid int"),
        ('{"category": "billing", "score": 11}', "less than or equal to 10"),
        (GOOD + GOOD.replace("3", "4"), "more than one JSON value"),
        (f'{{"draft": {GOOD}, "final": ', "JSON is broken"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_answer_goes_back_with_the_reason(answer, reason):
    world = world_of(answer, GOOD)
    assert ask(world, output=Verdict) == VERDICT
    assert reason in world.calls[1].messages[-1].content
    assert len(world.of_type("answer_rejected")) == 1


def test_two_repairs_at_most():
    world = world_of("{}")
    with pytest.raises(StepFailed, match="still invalid after 2 repairs") as failure:
        ask(world, output=Verdict)
    assert len(world.calls) == 3 and world.calls[-1].key in failure.value.blamed


def test_a_strict_schema_has_no_references_and_no_optional_fields():
    class Outer(Record):
        title: str = "none"
        default: list[Verdict]

    schema = strict_schema(Outer)
    inner = schema["properties"]["default"]["items"]
    assert schema["required"] == ["title", "default"] and "$" not in json.dumps(schema)
    assert schema["additionalProperties"] is inner["additionalProperties"] is False


@pytest.mark.parametrize("after_tools", ["It is billing.", ""])
def test_tools_come_first_and_then_the_schema(after_tools):
    world = world_of(calling("look"), after_tools, GOOD)
    assert ask(world, output=Verdict, plugins=[len]) == VERDICT
    asked = [(bool(call.tools), bool(call.schema)) for call in world.calls]
    assert asked == [(True, False), (True, False), (False, True)]
    assert results_in(world.calls[-1]) == ["look gave this"]


def test_a_valid_answer_after_tools_is_not_asked_for_again():
    world = world_of(calling("look"), GOOD)
    assert ask(world, output=Verdict, plugins=[len]) == VERDICT
    assert len(world.calls) == 2


@pytest.mark.parametrize(
    ("reply", "settings", "reason"),
    [
        (Reply("half", finish="length"), {}, "cut off at the model's own limit"),
        (Reply("", finish="length"), {"max_output_tokens": 5}, r"Tokens \(5\) cut"),
        (
            Reply('{"cat', finish="length"),
            {"max_output_tokens": 5, "output": Verdict},
            "after 2 repairs: it was cut off",
        ),
        (Reply("some", finish="filtered"), {}, "content filter"),
        (Reply("I will not", finish="refused"), {}, "refused: I will not"),
        (Reply(" \n", reasoning="thought"), {}, "was empty"),
        (EffectFailed("404 no such model"), {}, "404 no such model"),
    ],
)
def test_a_bad_reply_fails_the_step_saying_why(reply, settings, reason):
    world = world_of(reply)
    with pytest.raises(StepFailed, match=reason):
        ask(world, **settings)
    assert len(world.calls) == (3 if "repairs" in reason else 1)


def test_an_answer_cut_by_its_own_limit_is_kept_and_flagged():
    world = world_of(Reply("half", finish="length"))
    assert ask(world, max_output_tokens=5) == "half"
    assert [event.max_output_tokens for event in world.of_type("answer_cut")] == [5]


def test_fallbacks_are_tried_in_order_and_the_good_one_kept():
    world = world_of(EffectFailed("down"), "", calling("look"), "done")
    assert ask(world, model="a", fallback_models=["b", "c"], plugins=[len]) == "done"
    assert [call.model for call in world.calls] == ["a", "b", "c", "c"]


def test_when_every_model_fails_each_fault_is_named():
    world = world_of(EffectFailed("down"), EffectFailed("gone"))
    with pytest.raises(StepFailed, match="a: down; then b: gone") as failure:
        ask(world, model="a", fallback_models=["b"])
    assert failure.value.blamed == tuple(call.key for call in world.calls)


def test_max_tool_rounds():
    allowed = world_of(calling("look"), calling("look"), "done")
    assert ask(allowed, plugins=[len], max_tool_rounds=2) == "done"
    endless = world_of(calling("look"))
    with pytest.raises(StepFailed, match=r"maxToolRounds \(2\)"):
        ask(endless, plugins=[len], max_tool_rounds=2)
    assert tools_run(endless) == ["look", "look"]


def test_calls_run_together_and_results_keep_their_order():
    paid = asyncio.Event()

    async def others(effect):
        if isinstance(effect, ListTools):
            return (tool("look"), tool("pay"))
        if effect.name == "pay":
            paid.set()
        await asyncio.wait_for(paid.wait(), 10)
        return effect.name

    world = FakeEffects(in_turn(calling("look", "pay"), "done"), others)
    ask(world, plugins=[len])
    assert results_in(world.calls[1]) == ["look", "pay"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("missing", "{}"), ("look", '{"a": '), ("look", "[1]"), ("look", '{"a": NaN}')],
)
def test_a_bad_call_goes_back_as_an_error(name, arguments):
    world = world_of(Reply("", (Call("c", name, arguments),)), "done")
    assert ask(world, plugins=[len]) == "done"
    assert results_in(world.calls[1])[0].startswith("Error") and not tools_run(world)
    assert world.calls[1].messages[1].calls[0].arguments == "{}"


def test_a_call_by_an_agent_without_tools_is_no_answer():
    world = world_of(calling("look", said="Let me see."), "done")
    assert ask(world) == "done"
    assert "no tools" in seen(world.calls[1])


def test_reasoning_is_carried_to_the_next_turn():
    reply = Reply("", (Call("c", "look", "{}"),), carry={"reasoning_content": "hm"})
    world = world_of(reply, "done")
    ask(world, plugins=[len])
    assert world.calls[1].messages[1].carry == {"reasoning_content": "hm"}


@pytest.mark.parametrize(
    ("person", "run"), [("approve", ["look", "pay"]), ("deny", ["look"])]
)
def test_approval(person, run):
    world = world_of(calling("look", "pay", amount=5), "done", person=person)
    ask(world, plugins=[len], approve_tools=["pay"])
    (question,) = [effect for effect in world.performed if isinstance(effect, Ask)]
    assert (question.name, question.choices) == ("A.pay", ("approve", "deny"))
    assert '{"amount": 5}' in question.text and tools_run(world) == run
    assert ("denied" in results_in(world.calls[1])[1]) == (person == "deny")

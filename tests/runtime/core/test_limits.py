"""Limits on tokens and money, with calls in flight and across resumes."""

import asyncio
import random

import pytest

from flowc_runtime import LimitReached, StepFailed, Waiting
from flowc_runtime.agent.budget import tokens
from flowc_runtime.core.effects import ModelCall, Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.definitions.usage import Usage
from support.compiling import workflow_of
from support.project import agent, graph

PRICES = {"m": {"input": 1000, "output": 1000}}
PAY = {"Note": "yes"}
LIMITS = [{"maxTotalTokens": 2500}, {"maxCostUsd": 2.5}]


def using(count):
    return Reply("ok", input_tokens=count, cost_usd=count / 1000)


def fan_out(limits, items=8, prices=PRICES):
    """Each call's input is a little over 1,000 tokens."""
    prompt = "{{ item }}" + " word" * 1000
    worker = agent("W", modelId="m", forEach=str([*range(items)]), prompt=prompt)
    return graph([worker], limits=limits, prices=prices)


def then_pay(inner, **root):
    steps = [
        {"name": "Inner", "workflow": "inner.yaml", "continueOnError": True},
        {"name": "Note", "ask": "Pay?"},
        {"name": "Pay", "function": "support.world:work"},
        {"name": "Gate", "ask": "Go on?"},
    ]
    spec = graph([], "Inner>Note Note>Pay Pay>Gate", steps=steps, **root)
    return workflow_of(spec, inner=inner)


@pytest.mark.parametrize("limits", LIMITS)
def test_calls_in_flight_count(world, limits):
    world.script = lambda call: using(1010)
    with pytest.raises(LimitReached, match=f"{next(iter(limits))}.*input of W's call"):
        world.run(workflow_of(fan_out(limits)))
    assert len(world.begun) == 2


@pytest.mark.parametrize("limits", LIMITS)
def test_a_call_waits_to_see_what_those_in_flight_really_use(world, limits):
    world.script = lambda call: using(100)
    assert world.run(workflow_of(fan_out(limits))).usage == Usage(8, 800, 0, 0, 0.8)


def test_a_cheap_bound_neither_holds_calls_back_nor_loads_the_tokenizer(
    world, monkeypatch
):
    under_way = []
    world.delay = lambda effect: 1
    world.script = lambda call: under_way.append(len(world.begun)) or using(1010)
    world.run(workflow_of(fan_out({"maxTotalTokens": 9000})))
    assert under_way[0] == 8
    monkeypatch.delattr(tokens, "_tokens_in")
    assert world.run(workflow_of(fan_out({"maxCostUsd": 50})), "r2").output


def test_output_that_passes_the_limit_fails_the_run_and_is_kept(world):
    world.script = lambda call: using(3000)
    with pytest.raises(LimitReached, match=r"\$3.00 was spent"):
        world.run(workflow_of(fan_out({"maxCostUsd": 2.5}, items=1)))
    result = world.resume(workflow_of(fan_out({"maxCostUsd": 4}, items=1)))
    assert (result.usage.cost_usd, len(world.begun)) == (3, 1)


@pytest.mark.parametrize("limits", LIMITS)
def test_a_resume_gets_no_new_allowance(world, limits):
    world.script, workflow = lambda call: using(1010), workflow_of(fan_out(limits))
    for go in (world.run, world.resume):
        with pytest.raises(LimitReached):
            go(workflow)
    assert len(world.begun) == 2


def test_a_reply_that_came_as_its_step_was_cancelled_counts_once(world):
    world.delay = lambda effect: 1
    world.script = lambda call: EffectFailed("no") if call.step == "A" else using(50)
    both = {"concurrent": {"participantAgents": ["A", "B"]}}
    workflow = workflow_of(graph("AB", workflowType="Concurrent", orchestration=both))
    with pytest.raises(StepFailed) as failed:
        world.run(workflow)
    assert failed.value.usage == world.store.info("r1").usage == using(50).usage
    world.script = lambda call: using(50)
    assert world.resume(workflow).usage.model_calls == 2


@pytest.mark.parametrize("seed", range(12))
def test_a_handled_limit_of_a_sub_workflow_fails_again_on_replay(world, seed):
    """Although it was reached through lost replies, and prices have fallen since."""
    chance = world.random = random.Random(seed)

    def script(call):
        if chance.random() < 0.4:
            call.lost_replies.append(using(500).usage)
        return using(chance.choice([400, 700, 1300]))

    world.script, limits = script, [*LIMITS, {"maxModelCalls": 7}][seed % 3]
    with pytest.raises(Waiting) as waiting:
        world.run(then_pay(fan_out(limits)), answers=PAY)
    warnings = list(world.store.info("r1").warnings)
    assert "is reached" in warnings[0]
    world.clear()
    free = fan_out(limits, prices={"m": {"input": 0, "output": 0}})
    result = world.resume(then_pay(free), answers={"Gate": "yes"})
    assert (result.warnings, result.usage) == (warnings, waiting.value.usage)
    assert not world.begun


def test_a_raised_limit_lets_a_sub_workflow_go_on(world):
    world.script = lambda call: using(1010)
    with pytest.raises(Waiting):
        world.run(then_pay(fan_out({"maxCostUsd": 2.5})), answers=PAY)
    roomy = then_pay(fan_out({"maxCostUsd": 20}))
    with pytest.raises(Waiting):
        world.resume(roomy, allow_changes=True)
    assert not world.store.info("r1").warnings and len(world.keys(ModelCall)) == 8


@pytest.mark.parametrize("moment", range(1, 12))
def test_an_interrupted_sub_workflow_keeps_within_both_limits(world, moment):
    world.script, world.interrupt_at = lambda call: using(1010), moment
    inner = fan_out({"maxTotalTokens": 6500})
    workflow = then_pay(inner, limits={"maxCostUsd": 7})
    with pytest.raises(asyncio.CancelledError):
        world.run(workflow)
    result = world.resume(workflow, answers={**PAY, "Gate": "yes"})
    assert result.usage.model_calls == 6 and "maxTotalTokens" in result.warnings[0]

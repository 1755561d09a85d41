"""The budget's rules, one case each, and what keeping them costs."""

import re
from itertools import count, pairwise

import pytest

from flowc_runtime import Agent, Budget, StepFailed
from flowc_runtime.agent.budget import tokens as counting
from flowc_runtime.core.effects import ListTools, Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.history import Entry
from support.budget_oracle import Summariser, facts_in, size, text_of, tokens
from support.fake_effects import FakeEffects, in_turn
from support.flows import calling, results_in, tool, workflow_of

AGENTS = [Agent(f"A{n}") for n in range(400)]
USER = Agent("User", plugins=[len], max_tool_rounds=1000)


def chain(length, **budget):
    async def flow(run):
        for agent in AGENTS[:length]:
            answer = await run.agent(agent)
        return answer

    return workflow_of(flow, *AGENTS[:length], budget=Budget(**budget))


def alone(**budget):
    return workflow_of(lambda run: run.agent(USER), USER, budget=Budget(**budget))


def numbered(summariser, words=3):
    """Agent An states the fact Fn."""
    return FakeEffects(
        lambda call: (
            summariser(call)
            if call.purpose == "summary"
            else f"F{call.path[-1][1:]}; " + "word " * words
        )
    )


def with_tool(script, result, description=""):
    tools = (tool("look", description),)
    return FakeEffects(script, lambda e: tools if isinstance(e, ListTools) else result)


def facts(numbers):
    return {f"F{n};" for n in numbers}


@pytest.mark.parametrize("tokenizer", ["chars", "tiktoken"])
@pytest.mark.parametrize("words", [3, 150, 1500])
def test_a_long_chain_summarises_each_answer_once(tokenizer, words):
    summariser = Summariser()
    world = numbered(summariser, words)
    flow = chain(100, max_input_tokens=1000, tokenizer=tokenizer, strategy="summarize")
    world.run(flow)
    assert summariser.known(world.to("A99")[0]) == facts(range(99))
    assert not summariser.read_twice
    assert max(size(call, flow.budget) for call in world.calls) <= 1000


def test_branches_share_a_summary_and_their_join_repeats_none():
    async def two(run, first):
        await run.agent(AGENTS[first])
        await run.agent(AGENTS[first + 1])

    async def flow(run):
        for first in (0, 2, 4):
            await two(run, first)
        await run.parallel(two(run, 6), two(run, 8), direct_edge=True)
        await two(run, 10)
        await two(run, 12)
        return ""

    summariser = Summariser()
    world = numbered(summariser)
    budget = Budget(history_window_messages=2)
    world.run(workflow_of(flow, *AGENTS[:14], budget=budget))
    assert summariser.known(world.to("A13")[0]) == facts(range(13))
    assert not summariser.read_twice


def test_the_items_of_a_step_pass_their_summary_on():
    async def flow(run):
        for agent in AGENTS[:4]:
            await run.agent(agent)
        await run.for_each(AGENTS[4], "abc", lambda n: run.agent(AGENTS[4], item=n))
        return await run.agent(AGENTS[5])

    summariser = Summariser()
    world = numbered(summariser)
    world.run(workflow_of(flow, *AGENTS[:6], budget=Budget(history_window_messages=2)))
    assert summariser.known(world.to("A5")[0]) == facts(range(5))
    assert not summariser.read_twice


def test_a_step_that_fails_passes_its_summary_on():
    async def flow(run):
        for agent in AGENTS[:6]:
            await run.continue_on_error(run.agent(agent))
        return ""

    summariser = Summariser()
    world = numbered(summariser)
    answer = world.script
    world.script = lambda c: EffectFailed("x") if c.key.text[:2] == "A3" else answer(c)
    world.run(workflow_of(flow, *AGENTS[:6], budget=Budget(history_window_messages=2)))
    assert summariser.known(world.to("A5")[0]) == facts([0, 1, 2, 4])
    assert not summariser.read_twice


@pytest.mark.parametrize("strategy", ["summarize", "truncate"])
def test_all_that_fits_is_kept(strategy):
    world = numbered(Summariser(), words=100)
    world.run(chain(9, max_input_tokens=1000, strategy=strategy))
    assert len(facts_in(text_of(world.to("A8")[0]))) == 8
    assert not world.of_type("context_trimmed")


def test_truncate_keeps_the_newest_and_calls_no_model():
    world = numbered(Summariser(), words=100)
    result = world.run(chain(20, max_input_tokens=1000, strategy="truncate"))
    shown = [set(facts_in(text_of(call))) for call in world.calls]
    assert shown[8:11] == [facts(range(8)), facts(range(5, 9)), facts(range(5, 10))]
    assert not result.warnings
    assert len(world.calls) == 20
    assert {event.action for event in world.of_type("context_trimmed")} == {"dropped"}


@pytest.mark.parametrize(
    "reply", [EffectFailed("503"), "", Reply("no", finish="refused")]
)
def test_a_failed_summary_fails_the_step(reply):
    world = numbered(lambda call: reply)
    with pytest.raises(StepFailed, match="A3 failed: its history could not be summ"):
        world.run(chain(5, history_window_messages=2))
    assert not world.to("A3")


def test_a_summary_that_went_on_thought_is_asked_for_without_a_limit():
    world = numbered(in_turn(Reply("", finish="length"), "THE-SUMMARY"))
    world.run(chain(4, history_window_messages=2))
    limits = [c.max_output_tokens for c in world.calls if c.purpose == "summary"]
    assert limits == [1024, None] and "THE-SUMMARY" in text_of(world.calls[-1])


@pytest.mark.parametrize(
    "bad",
    [Reply("HALF a", finish="length"), Reply("HALF " * 2000)],
    ids=["cut", "long"],
)
def test_a_summary_that_is_not_whole_is_never_used(bad):
    world = numbered(in_turn(bad, "THE-SUMMARY"))
    world.run(chain(4, history_window_messages=2))
    assert "THE-SUMMARY" in text_of(world.calls[-1])
    assert "HALF" not in text_of(world.calls[-1])

    world = numbered(in_turn(bad))
    with pytest.raises(StepFailed, match="could not be summarised") as failure:
        world.run(chain(4, history_window_messages=2))
    assert not world.to("A3") and failure.value.blamed


def test_a_long_summary_is_itself_shortened():
    world = numbered(in_turn("LONG " * 300, "THE-SUMMARY"), words=2000)
    world.run(chain(4, history_window_messages=2, summary_max_tokens=100))
    first, second = (text_of(c) for c in world.calls if c.purpose == "summary")
    assert "50 words" in first and "25 words" in second and "F0;" not in second


@pytest.mark.parametrize("strategy", [None, "summarize", "truncate"])
def test_without_a_limit_only_history_is_bounded(strategy):
    world, task = numbered(Summariser(), words=40_000), "task " * 40_000
    result = world.run(chain(3, strategy=strategy), task)
    last = text_of(world.calls[-1])
    assert task in last and "F1; " + "word " * 40_000 in last and "F0;" not in last
    assert not result.warnings


def test_without_a_limit_the_newest_calls_never_fail_the_step():
    look = calling("look", text="word " * 40_000)
    world = with_tool(in_turn(look, "done"), "row " * 50_000)
    assert world.run(alone(max_tool_result_tokens=60_000)).output == "done"
    assert results_in(world.calls[1]) == ["row " * 50_000]


@pytest.mark.parametrize("strategy", [None, "truncate"])
def test_an_answer_over_the_specs_limit_fails_the_next_step(strategy):
    world = numbered(Summariser(), words=1500)
    with pytest.raises(
        StepFailed, match=r"A1 failed.*summarize.*maxInputTokens \(1000"
    ):
        world.run(chain(2, max_input_tokens=1000, strategy=strategy))
    assert len(world.calls) == 1


def test_an_answer_that_the_spec_lets_be_summarised_is_warned_of():
    world = numbered(Summariser(), words=1500)
    result = world.run(chain(2, max_input_tokens=1000, strategy="summarize"))
    assert result.status == "completed"
    assert "A1: it was shown only a summary of [A0]" in result.warnings[0]


@pytest.mark.parametrize(("strategy", "most"), [("summarize", 4), ("truncate", 5)])
@pytest.mark.parametrize(
    "budget", [{}, {"max_input_tokens": 4500, "history_window_messages": 1000}]
)
def test_requests_share_a_prefix_between_trims(strategy, most, budget):
    def breaks(calls):
        texts = [text_of(call) for call in calls if call.purpose == "answer"]
        return sum(not now.startswith(before) for before, now in pairwise(texts))

    budget = budget | {"strategy": strategy, "summary_max_tokens": 50}
    world = numbered(Summariser(), words=100)
    world.run(chain(130, **budget))
    assert 0 < breaks(world.calls) <= most

    answers = in_turn(*(calling("look", said=f"{n}") for n in range(65)), "done")
    world = with_tool(lambda c: answers(c) if c.tools else "summary", "word " * 200)
    world.run(alone(**budget))
    assert 0 < breaks(world.calls) <= most


def test_a_wide_join_leaves_room_for_tool_rounds():
    async def flow(run):
        await run.parallel(*map(run.agent, AGENTS[:50]))
        return await run.agent(USER)

    answers = in_turn(*[calling("look")] * 10, "done")
    world = with_tool(lambda call: answers(call) if call.tools else "said", "ok")
    world.run(workflow_of(flow, *AGENTS[:50], USER))
    assert len(results_in(world.calls[-1])) == 10 and len(world.calls) == 61


@pytest.mark.parametrize(
    ("task", "description", "arguments"),
    [("word " * 900, "", ""), ("task", "word " * 900, ""), ("task", "", "word " * 900)],
    ids=["task", "tool schema", "call arguments"],
)
def test_what_cannot_be_cut_fails_and_names_the_setting(task, description, arguments):
    world = with_tool(lambda call: calling("look", q=arguments), "ok", description)
    with pytest.raises(StepFailed, match=r"contextBudget.maxInputTokens \(500\)"):
        world.run(alone(max_input_tokens=500), task)
    assert len(world.calls) == bool(arguments)


@pytest.mark.parametrize("tokenizer", ["chars", "tiktoken"])
@pytest.mark.parametrize("unit", [" ", "a", "<|endoftext|>", "🙂", "\ud83d", "\n"])
def test_any_huge_result_is_cut(tokenizer, unit):
    world = with_tool(in_turn(calling("look"), "done"), unit * 1_000_000)
    flow = alone(max_tool_result_tokens=100, tokenizer=tokenizer)
    world.run(flow)
    (result,) = results_in(world.calls[1])
    assert re.search(r"…\[truncated ~\d+ tokens\]$", result)
    assert result.startswith(unit) and 80 < tokens(result, flow.budget) <= 100


def test_a_result_cut_twice_says_all_that_it_lost():
    world = with_tool(in_turn(calling("look"), "done"), "word " * 10_000)
    world.run(alone(max_input_tokens=500))
    (result,) = results_in(world.calls[1])
    lost = int(re.search(r"~(\d+)", result)[1])
    assert abs(lost + result.count("word") - 10_000) < 10


def test_short_prompts_need_no_tokenizer(monkeypatch):
    monkeypatch.setattr(counting, "_tokens_in", None)
    monkeypatch.setattr(counting, "_encoding", None)
    assert numbered(Summariser()).run(chain(60)).status == "completed"
    answers = in_turn(*[calling("look")] * 30, "done")
    world = with_tool(lambda c: answers(c) if c.tools else "summary", "a result")
    assert world.run(alone()).output == "done"


def test_each_message_and_the_task_are_tokenized_once(monkeypatch):
    real, encoded = counting._encoding(), []

    class Watched:
        def encode_ordinary(self, text):
            encoded.append(text)
            return real.encode_ordinary(text)

    monkeypatch.setattr(counting, "_encoding", Watched)
    counting._tokens_in.cache_clear()
    world = numbered(Summariser(), words=100)
    world.run(chain(60, max_input_tokens=2000, strategy="truncate"), "task " * 500)
    assert len(encoded) == len(set(encoded)) == 60


@pytest.mark.parametrize("strategy", ["summarize", "truncate"])
@pytest.mark.parametrize("growing", ["steps", "tool rounds"])
def test_work_grows_in_line(monkeypatch, strategy, growing):
    real, looks = Entry.size, count()

    def counted(*arguments):
        next(looks)
        return real(*arguments)

    def work(length):
        start, budget = next(looks), {
            "strategy": strategy,
            "history_window_messages": 6,
        }
        if growing == "steps":
            numbered(Summariser()).run(chain(length, **budget))
        else:
            answers = in_turn(*[calling("look")] * length, "done")
            script = lambda c: "summary" if c.purpose == "summary" else answers(c)
            with_tool(script, "a result").run(alone(**budget))
        return next(looks) - start

    monkeypatch.setattr(Entry, "size", counted)
    assert work(400) < 12 * work(40)

"""Random histories and budgets, held to each rule of the context budget."""

import asyncio
import random
import re
from itertools import count, pairwise

import pytest

from flowc_runtime import Agent, Budget, StepFailed
from flowc_runtime.core.effects import Call, ListTools, Reply
from support.budget_oracle import (
    Summariser,
    assert_well_formed,
    facts_in,
    size,
    text_of,
    tokens,
)
from support.fake_effects import FakeEffects
from support.flows import assert_distinct_keys, results_in, tool, workflow_of

WORDS = [
    "the",
    "report",
    "данные",
    "数据",
    "🙂",
    "<|endoftext|>",
    "\n",
    "   ",
    "3.14159",
]
FLAWS = [None, None, Reply("FLAW", finish="length"), Reply("FLAW " * 2000)]
"""What the first attempt at each summary gives, if not a good one."""
CASES = [
    (tokenizer, strategy)
    for tokenizer in ("chars", "tiktoken")
    for strategy in (None, "summarize", "truncate")
]


class Case:
    """A random graph of agents, of which some use tools, under a random budget."""

    def __init__(self, seed, tokenizer, strategy, *, forks):
        self.seed, self.forks = seed, forks
        self.random = rng = random.Random(seed)
        self.budget = Budget(
            max_input_tokens=rng.choice([700, 1100, 2500, 6000, None]),
            max_tool_result_tokens=rng.choice([30, 200, 4000]),
            history_window_messages=rng.choice([1, 2, 5, 40]),
            tokenizer=tokenizer,
            chars_per_token=rng.choice([1.5, 3.3, 4.0]),
            strategy=strategy,
            summary_max_tokens=rng.choice([12, 60, 1024]),
        )
        self.summariser, self.flaw = Summariser(), rng.choice(FLAWS)
        # Only `summarize` lets an answer be longer than a request.
        is_tight = self.budget.max_input_tokens and strategy != "summarize"
        self.longest_answer = self.budget.tokens // 50 if is_tight else 600
        self.task = "TASK " + self.prose(rng.choice([1, 30]))
        self.tools = (tool("look", self.prose(rng.choice([1, 30]))),)
        self.facts = (f"F{n};" for n in count())
        self.agents, self.answers, self.plans = {}, {}, {}
        self.upstream, self.before, self.results = {}, {}, {}
        self.shape = self.sequence(rng.randint(3, 9), [], [], depth=0)[0]

    def prose(self, words):
        return " ".join(self.random.choices(WORDS, k=words))

    def message(self, most=600):
        words = min(most, self.random.choice([2, 20, 80, 600]))
        return f"{next(self.facts)} {self.prose(words)}."

    def sequence(self, length, upstream, before, depth):
        """A list of names and of tuples of parallel lists, with what follows it sees."""
        shape = []
        for _ in range(length):
            if self.forks and depth < 2 and self.random.random() < 0.3:
                lengths = [self.random.randint(1, 3) for _ in range(2)]
                ends = [self.sequence(n, upstream, before, depth + 1) for n in lengths]
                direct = self.random.random() < 0.3
                shape.append((direct, [end[0] for end in ends]))
                upstream = [name for end in ends for name in end[1]]
                before = before * direct + [name for end in ends for name in end[2]]
            else:
                name = self.agent(upstream, before)
                shape.append(name)
                upstream, before = [*upstream, name], [name]
        return shape, upstream, before

    def agent(self, upstream, before):
        rng, name = self.random, f"A{len(self.agents)}"
        rounds = rng.choice([0, 0, 1, 5])
        instructions = f"You are {name}. {self.prose(rng.choice([0, 25]))}"
        plugins = [len] if rounds else []
        self.agents[name] = Agent(name, instructions=instructions, plugins=plugins)
        self.answers[name], self.plans[name] = self.message(self.longest_answer), []
        self.upstream[name], self.before[name] = upstream, before
        for _ in range(rounds):
            calls = []
            for _ in range(rng.randint(1, 2)):
                number = len(self.results)
                self.results[number] = self.message()
                padding = "x" * rng.choice([0, 40])
                arguments = f'{{"n": {number}, "padding": "{padding}"}}'
                calls.append(Call(str(number), "look", arguments))
            self.plans[name].append(tuple(calls))
        return name

    def run(self, timing=0):
        delays, turns = random.Random(timing), dict.fromkeys(self.agents, -1)

        async def script(call):
            for _ in range(delays.randrange(8) if timing else 0):
                await asyncio.sleep(0)
            if call.purpose == "summary":
                is_first = call.max_output_tokens is not None
                return self.flaw if self.flaw and is_first else self.summariser(call)
            name = call.path[-1]
            turns[name] += 1
            planned = self.plans[name][turns[name] :]
            return Reply("", planned[0]) if planned else self.answers[name]

        def others(effect):
            listing = isinstance(effect, ListTools)
            return self.tools if listing else self.results[effect.arguments["n"]]

        async def walk(run, shape):
            for part in shape:
                if isinstance(part, str):
                    await run.agent(self.agents[part])
                else:
                    await run.parallel(
                        *(walk(run, b) for b in part[1]), direct_edge=part[0]
                    )
            return ""

        flow = workflow_of(
            lambda run: walk(run, self.shape),
            *self.agents.values(),
            task=self.task,
            budget=self.budget,
        )
        world, self.failed = FakeEffects(script, others), False
        try:
            self.warnings = world.run(flow).warnings
        except StepFailed as error:
            assert "maxInputTokens" in str(error)
            self.failed = True
        return world

    def check(self, world):
        assert_distinct_keys(world)
        for call in world.calls:
            assert size(call, self.budget) <= (self.budget.max_input_tokens or 10**9)
            assert_well_formed(call)
            if call.purpose == "summary":
                assert (call.max_output_tokens or 0) <= self.budget.summary_max_tokens
            else:
                assert "FLAW" not in text_of(call)
        for name in self.agents:
            for turn, call in enumerate(world.to(name)):
                self.check_request(name, self.plans[name][:turn], call)
            self.check_turn(name, world)

    def check_turn(self, name, world):
        calls, budget = world.to(name), self.budget
        trims = [e for e in world.of_type("context_trimmed") if e.step == name]
        breaks = [
            now
            for before, now in pairwise(calls)
            if now.messages[: len(before.messages)] != before.messages
        ]
        assert len(breaks) <= len(trims)
        for call in breaks if budget.max_input_tokens is None else ():
            rounds = [m for m in call.messages if m.calls]
            count = sum(len(m.calls) + 1 for m in rounds)
            assert len(rounds) == 1 or count <= budget.history_window_messages // 2
        was_cut = False
        for call in calls:
            was_cut |= any("…[truncated" in result for result in results_in(call))
            assert was_cut == ("read_more" in [tool.name for tool in call.tools])
        if not self.failed:
            said = [w for w in self.warnings if w.startswith(f"{name}:")]
            assert was_cut == any("not read to" in warning for warning in said)
            is_whole = all(
                self.answers[author] in text_of(call)
                for author in self.before[name]
                for call in calls
            )
            assert is_whole != any("only a summary" in warning for warning in said)
            assert (
                is_whole or budget.max_input_tokens and budget.strategy == "summarize"
            )

    def check_request(self, name, rounds, call):
        budget, text = self.budget, text_of(call)
        assert call.messages[0].content == self.agents[name].instructions
        assert call.messages[1].content.startswith(self.task)
        for result in results_in(call):
            assert tokens(result, budget) <= budget.max_tool_result_tokens
            whole = result in self.results.values()
            assert whole or re.search(r"…\[truncated ~\d+ tokens\]$", result)
        sent = [message.calls for message in call.messages if message.calls]
        assert sent == rounds[len(rounds) - len(sent) :] and bool(sent) == bool(rounds)

        known, shown = self.summariser.known(call), facts_in(text)
        assert len(shown) == len(set(shown))
        upstream = [self.fact(self.answers[n]) for n in self.upstream[name]]
        before = {self.fact(self.answers[n]) for n in self.before[name]}
        own = {self.fact(self.results[int(c.id)]) for calls in rounds for c in calls}
        assert before <= known <= {*upstream, *own}
        if budget.strategy != "truncate":
            assert set(upstream) <= known
        for author in self.upstream[name]:
            if self.fact(self.answers[author]) in shown:
                assert f"[{author}]\n{self.answers[author]}" in text

        messages = len(set(shown) & set(upstream)) + sum(len(c) + 1 for c in sent)
        pinned = len(before) + (len(sent[-1]) + 1 if sent else 0)
        places = budget.history_window_messages
        assert messages <= max(places, pinned, len(before) + places // 2)
        if not self.forks:
            older = [fact in shown for fact in upstream[:-1]]
            assert older == sorted(older)
            assert not any(older) or len(sent) == len(rounds)

    def fact(self, message):
        return facts_in(message)[0]


@pytest.mark.parametrize(("tokenizer", "strategy"), CASES)
@pytest.mark.parametrize("forks", [False, True])
def test_every_rule_holds(tokenizer, strategy, forks):
    failures = 0
    for seed in range(15 if forks else 30):
        case = Case(seed, tokenizer, strategy, forks=forks)
        try:
            case.check(case.run())
            # Uneven branches each make their own summary; none may wait for another.
            assert forks or case.flaw or not case.summariser.read_twice
            assert not case.failed or case.budget.max_input_tokens < 2000
        except AssertionError as error:
            error.add_note(f"seed {seed}: {case.budget}")
            raise
        failures += case.failed
    assert failures < 6


@pytest.mark.parametrize("strategy", [None, "summarize", "truncate"])
def test_requests_do_not_depend_on_timing(strategy):
    for seed in range(15):
        runs = []
        for timing in (1, 2):
            case = Case(seed, "chars", strategy, forks=True)
            case.summariser = lambda call: f"of {len(text_of(call))}"
            runs.append({call.key.text: call for call in case.run(timing).calls})
        assert case.failed or runs[0] == runs[1], seed

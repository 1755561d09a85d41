"""A scripted model that makes a run as long and as dear as it can, and still lets it end."""

import json
import re
from collections import Counter

from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.core import effects
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.estimates import InputEstimate
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.definitions.steps import Agent
from support.fake_effects import FakeEffects
from support.flows import tool

WORD = "abc "
BUDGET = {"tokenizer": "chars", "charsPerToken": len(WORD)}
PRICES = {"m": {"input": 1, "output": 10}, "spare": {"input": 2, "output": 20}}


class WorstModel(FakeEffects):
    """At each chance to waste a reply, it does so with the probability `malice`."""

    def __init__(self, workflow, rng, malice=1.0):
        super().__init__(self._reply, self._other)
        self._workflow, self._rng, self._malice = workflow, rng, malice
        self._rounds, self._repairs = Counter(), Counter()
        self.replies, self.dollars = 0, 0.0

    def _wastes(self):
        return self._rng.random() < self._malice

    def _other(self, effect):
        match effect:
            case effects.ListTools():
                return (tool("pay"),)
            case effects.ToolCall():
                return WORD * self._rng.choice([1, 100, 3000])
            case effects.CanAsk():
                return False
        return None

    def _reply(self, call):
        reply = self._choose(call)
        if isinstance(reply, Exception):
            return reply
        counter = Tokenizer(Budget(tokenizer="chars", chars_per_token=len(WORD)))
        sent = InputEstimate(call, counter, None).counted.tokens
        written = call.max_output_tokens or len(reply.text) // len(WORD)
        price = PRICES[call.model]
        self.replies += 1
        self.dollars += (sent * price["input"] + written * price["output"]) / 1e6
        return reply

    def _choose(self, call):
        part, turn = call.key.part, (call.key.visits, call.key.part[:4])
        if call.has_fallback and self._wastes():
            return effects.Reply("", finish="filtered")
        if call.purpose == "summary":
            is_cut = ".again2" not in part and self._wastes()
            return effects.Reply(WORD, finish="length" if is_cut else "stop")
        agent = self._workflow.locate(call.path).step
        assert isinstance(agent, Agent)
        words = WORD * (call.max_output_tokens or 10)
        may_call = call.tools and self._rounds[turn] < agent.max_tool_rounds
        if may_call and self._wastes():
            self._rounds[turn] += 1
            own = [t.name for t in call.tools if not t.name.startswith("transfer")]
            names = self._rng.choices(own or ["none"], k=self._rng.choice([1, 3]))
            return effects.Reply("", self._calls(names))
        transfers = [t.name for t in call.tools if t.name.startswith("transfer")]
        if transfers and self._rng.random() < 0.8:
            return effects.Reply("", self._calls([self._rng.choice(transfers)]))
        is_typed = call.schema or agent.output is not str and call.tools
        if is_typed and not call.schema:
            return effects.Reply(words)
        if call.schema and self._wastes():
            self._repairs[turn] += 1
            is_retried = call.key.visits[-1].attempt < agent.retries
            if self._repairs[turn] <= 2 or is_retried:
                return effects.Reply(words)
        if call.schema:
            return effects.Reply(json.dumps(self._value(call.schema, call.schema)))
        if agent.retries > call.key.visits[-1].attempt and self._wastes():
            return effects.Reply("") if self._wastes() else EffectFailed("down")
        return effects.Reply(self._as_role(call, words))

    def _calls(self, names):
        def arguments(name):
            return json.dumps({"request": "do"} if name.startswith("ask_") else {})

        return tuple(
            effects.Call(f"c{n}", t, arguments(t)) for n, t in enumerate(names)
        )

    def _as_role(self, call, words):
        if re.fullmatch("Planner|Critic", call.path[-1]):
            return json.dumps([{"subQuestion": f"q{self.replies}{n}"} for n in "ab"])
        if call.path[-1] == "Researcher":
            return json.dumps({"summary": words[:-40] or WORD, "sources": []})
        return words

    def _value(self, schema, root):
        if "$ref" in schema:
            return self._value(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
        if choices := schema.get("enum") or "const" in schema and [schema["const"]]:
            return self._rng.choice(choices)
        match schema["type"]:
            case "object":
                fields = schema["properties"].items()
                value = {name: self._value(one, root) for name, one in fields}
                if "is_request_satisfied" in value:
                    value["is_request_satisfied"] = not self._wastes()
                return value
            case "boolean":
                return self._rng.random() < 0.5
        return WORD

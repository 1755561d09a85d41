"""Follows numbered facts through summaries, and measures requests independently."""

import json
import math
import re
from collections import Counter

from flowc_runtime.agent.budget.tokens import _encoding

_FACT = re.compile(r"\bF\d+;")
_SUMMARY = re.compile(r"\bS\d+;")


def text_of(call):
    return "\n".join(message.content for message in call.messages)


def facts_in(text):
    return _FACT.findall(text)


def tokens(text, budget):
    if budget.tokenizer == "chars":
        return math.ceil(len(text) / budget.chars_per_token)
    return len(_encoding().encode_ordinary(text))


def size(call, budget):
    texts = [message.content for message in call.messages]
    texts += [c.name + c.arguments for m in call.messages for c in m.calls]
    for tool in call.tools:
        texts.append(tool.name + tool.description + json.dumps(tool.parameters))
    if call.schema:
        texts.append(json.dumps(call.schema))
    return sum(tokens(text, budget) for text in texts) + 3 * len(call.messages)


def assert_well_formed(call):
    """What providers and chat templates demand of a request."""
    roles = [message.role for message in call.messages]
    assert "system" not in roles[1:] and roles[-1] in ("user", "tool")
    assert next(role for role in roles if role != "system") == "user"
    waiting, previous = [], None
    for message in call.messages:
        if message.role == "tool":
            waiting.remove(message.call_id)
        else:
            assert not waiting and message.role != previous
            waiting = [c.id for c in message.calls]
        previous = message.role
    assert not waiting


class Summariser:
    """Answers with a name, such as `S3;`, and remembers the facts that it stands for."""

    def __init__(self, padding=""):
        self.stands_for, self.times_read, self._padding = {}, Counter(), padding

    def __call__(self, call):
        name = f"S{len(self.stands_for)};"
        self.stands_for[name] = self.known(call)
        text = text_of(call)
        for summary in _SUMMARY.findall(text):
            assert self.stands_for[summary].isdisjoint(facts_in(text))
        self.times_read.update(facts_in(text))
        return f"{name} {self._padding}"

    def known(self, call):
        """The facts that a request holds, as they are or through summaries."""
        text = text_of(call)
        summaries = (self.stands_for[name] for name in _SUMMARY.findall(text))
        return set(facts_in(text)).union(*summaries)

    @property
    def read_twice(self):
        return [fact for fact, times in self.times_read.items() if times > 1]

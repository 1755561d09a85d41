"""What a reply without tool calls is taken for: an answer, calls after all, or neither."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from flowc_runtime.agent.structured_output import only_value, read_answer
from flowc_runtime.agent.text_calls import calls_in_text
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Call, Reply, Tool
from flowc_runtime.core.journal import Decision, Journal
from flowc_runtime.definitions.validation import InvalidAnswer, as_object, validate
from flowc_runtime.definitions.values import json_fields, plain

T = TypeVar("T")


@dataclass(frozen=True)
class Reader(Generic[T]):
    """Reads an answer whose format the prompt sets."""

    shape: Any
    read: Callable[[str], T]
    """Raises `InvalidAnswer`."""


class Accepted(NamedTuple):
    value: Any


class Rejected(NamedTuple):
    reason: str
    is_call: bool = False
    """Whether the fault is a tool call written as text."""


class Called(NamedTuple):
    calls: tuple[Call, ...]


Verdict = Accepted | Rejected | Called


@dataclass(frozen=True)
class Judge:
    output: Any
    reader: Reader[Any] | None
    exits: frozenset[str]
    """The names of the tools that transfer the conversation."""

    def verdict(
        self, reply: Reply, tools: Sequence[Tool], journal: Journal, decision: Decision
    ) -> Verdict:
        """A verdict that is recorded stands, even if this version's would differ."""
        if (recorded := journal.recall(decision)) is not None:
            with suppress(InvalidAnswer):
                return self._restored(recorded, reply)
        verdict = self._judge(reply, tools, decision.key.text)
        journal.remember(decision, _as_data(verdict, reply))
        return verdict

    def _judge(self, reply: Reply, tools: Sequence[Tool], key: str) -> Verdict:
        is_cut = reply.finish == "length"
        if reply.calls:
            return Rejected("there are no tools to call")
        try:
            if calls := self._calls(reply.text, tools):
                if is_cut:
                    raise InvalidAnswer("it was cut off, so its call was not made")
                # Mistral's templates take ids of nine letters and digits.
                ids = (digest_of(key, n)[:9] for n in range(len(calls)))
                return Called(
                    tuple(Call(i, c.name, c.arguments) for i, c in zip(ids, calls))
                )
        except InvalidAnswer as error:
            return Rejected(str(error), is_call=True)
        try:
            if self.reader:
                return Accepted(self.reader.read(reply.text))
            if self.output is str:
                return Accepted(reply.text)
            if is_cut:
                return Rejected(
                    "it was cut off at the output limit (maxOutputTokens), "
                    "so it must be shorter"
                )
            # Beside tools, JSON in a sentence is as likely to be a quoted result.
            return Accepted(
                read_answer(self.output, reply.text, prose_allowed=not tools)
            )
        except InvalidAnswer as error:
            return Rejected(str(error))

    def _calls(self, text: str, tools: Sequence[Tool]) -> tuple[Call, ...]:
        # Small models write just a tool's name where they mean to transfer.
        if tools and (name := text.strip("`(){}. \n")) in self.exits:
            return (Call("", name, "{}"),)
        if not tools or self._has_only_declared_keys(text):
            return ()
        return calls_in_text(text, tools)

    def _has_only_declared_keys(self, text: str) -> bool:
        """A typed answer, such as a plan, may itself name a tool and its arguments."""
        if self.output is str:
            return False
        try:
            data = only_value(text, prose_allowed=False)
        except InvalidAnswer:
            return False
        declared = json_fields(as_object(self.output))
        return isinstance(data, dict) and all(key in declared for key in data)

    def _restored(self, data: dict[str, Any], reply: Reply) -> Verdict:
        if "rejected" in data:
            return Rejected(*data["rejected"])
        if "calls" in data:
            return Called(tuple(Call(*call) for call in data["calls"]))
        shape = self.reader.shape if self.reader else self.output
        value = data.get("value", reply.text)
        return Accepted(value if shape is str else validate(shape, value))


def _as_data(verdict: Verdict, reply: Reply) -> dict[str, Any]:
    match verdict:
        case Rejected():
            return {"rejected": list(verdict)}
        case Called(calls):
            return {"calls": [astuple(call) for call in calls]}
        case Accepted(value):
            return {} if value is reply.text else {"value": plain(value)}

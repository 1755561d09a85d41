"""An agent's turn: model calls and tool rounds, until there is an answer."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.agent.budget.summaries import NoRoom
from flowc_runtime.agent.budget.window import Window
from flowc_runtime.agent.model_calls import Caller
from flowc_runtime.agent.structured_output import read_answer
from flowc_runtime.agent.tool_calls import Toolbox, for_history, list_tools
from flowc_runtime.core.effects import Call, Message, Reply, Tool
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import Entry, History
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import InvalidAnswer, strict_schema

T = TypeVar("T")

MAX_REPAIRS = 2


class Transferred(Exception):
    """The agent called one of its turn's `exits` in place of an answer."""

    def __init__(self, call: Call) -> None:
        self.call = call


@dataclass
class Turn(Generic[T]):
    context: StepContext
    agent: Agent[T]
    task: str
    """The first user message, which is always kept whole."""
    history: History = field(default_factory=History)
    """After the turn, even a failed one, this holds whatever was summarised for it."""
    closing: str = ""
    """Follows the history, and is always kept whole."""
    read: Callable[[str], T] | None = None
    """Reads an answer whose format the prompt sets. Raises `InvalidAnswer`."""
    exits: tuple[Tool, ...] = ()
    sample: str | None = None
    """What a demo should answer."""
    results: list[tuple[Call, str]] = field(default_factory=list, init=False)
    """Each tool call of the turn, with its result before any cut."""
    remarks: list[str] = field(default_factory=list, init=False)
    """What the agent said along with those calls."""

    def __post_init__(self) -> None:
        self._caller = Caller(self.context, self.agent)
        self._calls = 0
        self._window = Window(
            self.context.budget,
            instructions=self.agent.instructions,
            task=self.task,
            history=self.history,
            closing=self.closing,
            summarise=self._caller.summarise,
            trimmed=self._trimmed,
        )

    async def take_in_trail(self) -> T:
        """Takes the turn, and leaves its summaries to the steps that follow."""
        # Not in a `finally`: how far a timed-out turn had come depends on the clock.
        try:
            value = await self.take()
        except StepFailed:
            self.context.history = self.history
            raise
        self.context.history = self.history
        return value

    async def as_text(self) -> str:
        """What the turn would be shown, for a workflow that takes it as its task."""
        messages = await self._fit(Entry())
        return "\n\n".join(Entry(message).transcript() for message in messages)

    async def take(self) -> T:
        schema = None if self.agent.output is str else strict_schema(self._shape)
        reserved = {tool.name for tool in self.exits}
        own = await list_tools(self.context, self.agent)
        tools = (*(tool for tool in own if tool.name not in reserved), *self.exits)
        if not tools:
            return await self._checked(await self._ask(schema=schema), schema)
        reply = await self._use_tools(tools, may_be_empty=schema is not None)
        if schema:
            # Local servers never call a tool once a schema is set, so it comes last.
            try:
                return self._value(reply)
            except InvalidAnswer:
                self._say(reply, f"Now give your answer as JSON. {_fitting(schema)}")
            reply = await self._ask(schema=schema)
        return await self._checked(reply, schema)

    @property
    def _shape(self) -> Any:
        return self.agent.output

    async def _use_tools(self, tools: tuple[Tool, ...], may_be_empty: bool) -> Reply:
        toolbox = Toolbox(self.context, self.agent, tools)
        exits = {tool.name for tool in self.exits}
        sizes = _sized([tool.as_function() for tool in tools])
        for rounds_left in range(self.agent.max_tool_rounds, -1, -1):
            reply = await self._ask(tools=tools, sizes=sizes, may_be_empty=may_be_empty)
            if not reply.calls:
                # Small models write a tool's name where they mean to call it.
                if (name := reply.text.strip("`(){}. \n")) in exits:
                    raise Transferred(Call("", name, "{}"))
                return reply
            leaving = [call for call in reply.calls if call.name in exits]
            calls = tuple(call for call in reply.calls if call.name not in exits)
            if calls and not rounds_left:
                break
            results = await toolbox.call_all(self._caller.last_key, calls)
            self.results += zip(calls, results)
            if reply.text.strip():
                self.remarks.append(reply.text)
            if leaving:
                raise Transferred(leaving[0])
            self._window.add(
                Message(
                    "assistant",
                    reply.text,
                    tuple(map(for_history, calls)),
                    "",
                    reply.carry,
                ),
                *(
                    Message("tool", self._window.cut_result(result), (), call.id)
                    for call, result in zip(calls, results)
                ),
            )
        reason = (
            f"it still calls tools after maxToolRounds ({self.agent.max_tool_rounds})"
        )
        raise self.context.failure(reason, self._caller.last_key)

    async def _checked(self, reply: Reply, schema: dict[str, Any] | None) -> T:
        place, emit = self.context.place, self.context.state.emit
        for repairs_left in range(MAX_REPAIRS, -1, -1):
            try:
                return self._value(reply)
            except InvalidAnswer as error:
                reason = str(error)
            emit(events.AnswerRejected(place.label, place.key, reply.text, reason))
            if repairs_left:
                mend = (
                    _fitting(schema)
                    if schema
                    else "Answer again, in the format asked for."
                )
                self._say(reply, f"That answer is not valid: {reason}. {mend}")
                reply = await self._ask(schema=schema)
        reason = f"its answer was still invalid after {MAX_REPAIRS} repairs: {reason}"
        raise self.context.failure(reason, self._caller.last_key)

    def _value(self, reply: Reply) -> T:
        if reply.calls:
            raise InvalidAnswer("there are no tools to call")
        if not self.read and self.agent.output is not str:
            return cast(T, read_answer(self._shape, reply.text, prose_allowed=True))
        value = self.read(reply.text) if self.read else cast(T, reply.text)
        if reply.finish == "length":
            place, most = self.context.place, self.agent.max_output_tokens or 0
            self.context.state.emit(events.AnswerCut(place.label, place.key, most))
            if self.read:
                # Its format is met, so nothing else would show that the end is missing.
                self.context.state.warn(
                    f"{place.label}: maxOutputTokens ({most}) cut its answer short",
                    incomplete=True,
                )
        return value

    def _say(self, reply: Reply, response: str) -> None:
        said = reply.text if reply.text.strip() else "(no answer)"
        self._window.add(
            Message("assistant", said, carry=reply.carry), Message("user", response)
        )

    async def _ask(
        self,
        *,
        tools: tuple[Tool, ...] = (),
        sizes: Entry | None = None,
        schema: dict[str, Any] | None = None,
        may_be_empty: bool = False,
    ) -> Reply:
        messages = await self._fit(sizes or _sized(schema))
        self._calls += 1
        return await self._caller.answer(
            f"{self.context.place.key}:turn{self._calls}",
            messages,
            tools=tools,
            schema=schema,
            sample=self.sample,
            may_be_empty=may_be_empty,
        )

    async def _fit(self, schemas: Entry) -> tuple[Message, ...]:
        try:
            return await self._window.fit(schemas)
        except NoRoom as error:
            most = self.context.budget.max_input_tokens
            reason = f"{error}; raise contextBudget.maxInputTokens ({most})"
            raise self.context.failure(reason) from None
        finally:
            self.history = self._window.history

    def _trimmed(
        self, action: Literal["dropped", "summarised", "cut"], count: int
    ) -> None:
        place = self.context.place
        self.context.state.emit(
            events.ContextTrimmed(place.label, place.key, action, count)
        )


def _fitting(schema: dict[str, Any]) -> str:
    shown = json.dumps(schema, ensure_ascii=False)
    return f"Reply with one JSON object only, which fits this schema: {shown}"


def _sized(schemas: object) -> Entry:
    """What tools or an answer's schema add to a request, for the budget to count."""
    if schemas is None:
        return Entry()
    return Entry(Message("system", json.dumps(schemas, ensure_ascii=False)))

"""An agent's turn: model calls and tool rounds, until there is an answer."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Generic, Literal, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.agent.budget.summaries import NoRoom
from flowc_runtime.agent.budget.window import Window
from flowc_runtime.agent.model_calls import Caller, SummaryNotRecorded
from flowc_runtime.agent.tool_calls import Toolbox, for_history, list_tools
from flowc_runtime.agent.verdicts import Accepted, Called, Judge, Reader, Verdict
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Call, Message, Reply, Tool
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import Entry, History
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import strict_schema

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
    _: KW_ONLY
    reader: Reader[T] | None = None
    exits: tuple[Tool, ...] = ()
    sample: str | None = None
    """What a demo should answer."""
    name: str = "turn"
    """Starts the key of each of its calls."""
    basis: Mapping[str, Any] | None = None
    """Goes with its first call."""
    results: list[tuple[Call, str]] = field(default_factory=list, init=False)
    """Each tool call of the turn, with its result before any cut."""
    remarks: list[str] = field(default_factory=list, init=False)
    """What the agent said along with those calls."""

    def __post_init__(self) -> None:
        self.identity = self.context.identity
        """That of its next call: it takes in each reply and result so far."""
        self._caller = Caller(self.context, self.agent)
        self._calls = 0
        self._schema: dict[str, Any] | None = None
        if self.agent.output is not str:
            self._schema = strict_schema(cast(Any, self.agent.output))

    async def take_in_branch(self) -> T:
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
        journal = self.context.state.journal
        decision = Decision(self.context.key.at("task"), self.identity)
        recorded: str | None = journal.recall(decision)
        self._open_window("")
        messages = await self._fit(Entry(), replaying=recorded is not None)
        if recorded is not None:
            return recorded
        task = "\n\n".join(Entry(message).transcript() for message in messages)
        journal.remember(decision, task)
        return task

    async def take(self) -> T:
        reserved = {tool.name for tool in self.exits}
        own = await list_tools(self.context, self.agent)
        tools = (*(tool for tool in own if tool.name not in reserved), *self.exits)
        instructions = self.agent.instructions
        if tools and self._schema:
            # Local servers never call a tool once a response format is set.
            asked = f"When you need no more tools: {_fitting(self._schema)}"
            instructions = f"{instructions}\n\n{asked}".lstrip()
        self._open_window(instructions)
        try:
            return await self._until_answered(tools)
        except StepFailed as error:
            if own and self._calls == 1:  # The tools that it offered may be at fault.
                error.blamed += (self.context.key.at("tools"),)
            raise

    async def _until_answered(self, tools: tuple[Tool, ...]) -> T:
        context, schema = self.context, self._schema
        judge = Judge(
            self.agent.output, self.reader, frozenset(t.name for t in self.exits)
        )
        toolbox = Toolbox(context, self.agent, tools)
        tool_sizes = _sized([tool.as_function() for tool in tools] or None)
        rounds_left, repairs_left = self.agent.max_tool_rounds, MAX_REPAIRS
        while True:
            reply = await self._ask(tools, tool_sizes if tools else _sized(schema))
            verdict = self._verdict(judge, reply, tools)
            if isinstance(verdict, Accepted):
                self._note_if_cut(reply)
                return cast(T, verdict.value)
            if isinstance(verdict, Called):
                await self._use_tools(toolbox, reply, verdict.calls, rounds_left)
                rounds_left -= 1
            elif tools and schema and not verdict.is_call:
                said = "Now give your answer as JSON"
                self._say(reply, f"{said} ({verdict.reason}). {_fitting(schema)}")
                tools = ()
            else:
                self._send_back(reply, verdict.reason, repairs_left, verdict.is_call)
                repairs_left -= 1
                tools = tools if verdict.is_call else ()

    async def _ask(self, tools: tuple[Tool, ...], sizes: Entry) -> Reply:
        self._calls += 1
        reply = await self._caller.answer(
            f"{self.name}{self._calls}",
            self.identity,
            partial(self._fit, sizes),
            tools=tools,
            schema=None if tools else self._schema,
            sample=self.sample,
            basis=(
                self.basis and {**self.basis, "tools": tools}
                if self._calls == 1
                else None
            ),
        )
        self._take_in(reply.text, [(c.name, c.arguments) for c in reply.calls])
        return reply

    def _verdict(self, judge: Judge, reply: Reply, tools: tuple[Tool, ...]) -> Verdict:
        if reply.calls and tools:
            return Called(reply.calls)
        key = self._caller.last_key
        basis = {"reply": reply, "judge": judge}
        decision = Decision(key.at(f"{key.part}.verdict"), self.identity, basis)
        return judge.verdict(reply, tools, self.context.state.journal, decision)

    async def _use_tools(
        self, toolbox: Toolbox, reply: Reply, wanted: tuple[Call, ...], rounds_left: int
    ) -> None:
        exits = {tool.name for tool in self.exits}
        calls = tuple(call for call in wanted if call.name not in exits)
        if calls and not rounds_left:
            most = self.agent.max_tool_rounds
            reason = f"it still calls tools after maxToolRounds ({most})"
            raise self.context.failure(reason, self._caller.last_key)
        results = await toolbox.call_all(self._caller.last_key, calls)
        self._take_in([result.text if result.is_own else None for result in results])
        self.results += zip(calls, (result.text for result in results))
        said = reply.text if reply.calls else ""  # Else the text was the calls.
        if said.strip():
            self.remarks.append(said)
        if leaving := [call for call in wanted if call.name in exits]:
            raise Transferred(leaving[0])
        self._window.add(
            Message("assistant", said, tuple(map(for_history, calls)), "", reply.carry),
            *(
                Message("tool", self._window.cut_result(result.text), (), call.id)
                for call, result in zip(calls, results)
            ),
        )

    def _send_back(
        self, reply: Reply, reason: str, repairs_left: int, is_call: bool
    ) -> None:
        context = self.context
        context.state.emit(
            events.AnswerRejected(context.label, context.key.text, reply.text, reason)
        )
        if not repairs_left:
            reason = (
                f"its answer was still invalid after {MAX_REPAIRS} repairs: {reason}"
            )
            raise context.failure(reason, self._caller.last_key)
        mend = "Answer again, in the format asked for."
        mend = "" if is_call else _fitting(self._schema) if self._schema else mend
        self._say(reply, f"That answer is not valid: {reason}. {mend}".rstrip())

    def _note_if_cut(self, reply: Reply) -> None:
        if reply.finish == "length":
            context, most = self.context, self.agent.max_output_tokens or 0
            context.state.emit(events.AnswerCut(context.label, context.key.text, most))
            context.state.warn(
                f"{context.key.describe()}: maxOutputTokens ({most}) cut its answer short",
                # Its format is met, so nothing else would show that the end is missing.
                incomplete=self.reader is not None,
            )

    def _say(self, reply: Reply, response: str) -> None:
        said = reply.text if reply.text.strip() else "(no answer)"
        self._window.add(
            Message("assistant", said, carry=reply.carry), Message("user", response)
        )

    def _take_in(self, *data: object) -> None:
        given = digest_of(self.identity.given, *data)
        self.identity = self.identity._replace(given=given)

    def _open_window(self, instructions: str) -> None:
        self._window = Window(
            self.context.budget,
            instructions=instructions,
            task=self.task,
            history=self.history,
            closing=self.closing,
            summarise=self._caller.summarise,
            trimmed=self._trimmed,
        )

    async def _fit(self, schemas: Entry, replaying: bool) -> tuple[Message, ...]:
        """A recorded reply needs no request, so nothing is paid or failed to make one."""
        untrimmed = self._window.copy() if replaying else None
        self._caller.replaying = replaying
        try:
            return await self._window.fit(schemas)
        except (NoRoom, SummaryNotRecorded) as error:
            if untrimmed:
                self._window = untrimmed
                return ()
            most = self.context.budget.max_input_tokens
            reason = f"{error}; raise contextBudget.maxInputTokens ({most})"
            raise self.context.failure(reason) from None
        finally:
            self.history = self._window.history

    def _trimmed(
        self, action: Literal["dropped", "summarised", "cut"], count: int
    ) -> None:
        context = self.context
        context.state.emit(
            events.ContextTrimmed(context.label, context.key.text, action, count)
        )


def _fitting(schema: dict[str, Any]) -> str:
    shown = json.dumps(schema, ensure_ascii=False)
    return f"Reply with one JSON object only, which fits this schema: {shown}"


def _sized(schemas: object) -> Entry:
    """What tools or an answer's schema add to a request, for the budget to count."""
    if schemas is None:
        return Entry()
    return Entry(Message("system", json.dumps(schemas, ensure_ascii=False)))

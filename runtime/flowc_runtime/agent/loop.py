"""An agent's turn: model calls and tool rounds, until there is an answer."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.agent.budget.chat_window import ChatWindow
from flowc_runtime.agent.budget.pages import Pages, read_more_tool
from flowc_runtime.agent.budget.summaries import NoRoom
from flowc_runtime.agent.kept_history import KeptHistory, names_in
from flowc_runtime.agent.model_calls import Caller, Layout, SummaryNotRecorded
from flowc_runtime.agent.tool_calls import (
    Delegates,
    Toolbox,
    changed_tools,
    for_history,
    list_tools,
    report_files,
    with_delegates,
    without_fixed,
)
from flowc_runtime.agent.validators import Validation
from flowc_runtime.agent.verdicts import Accepted, Called, Judge, Reader, Verdict
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Call, Message, Reply, Tool
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import Entry, History, labelled
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import as_object, strict_schema
from flowc_runtime.definitions.values import text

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
    notes: Sequence[str] = ()
    """Follow the task, and are kept as the answers directly before are."""
    pages: Pages | None = None
    """Those of the tool results in its history, if any. After a transfer, its own too."""
    cuts: Sequence[str] | None = None
    """What the caller left out to fit the budget, if it is one that may."""
    reader: Reader[T] | None = None
    exits: tuple[Tool, ...] = ()
    sample: str | None = None
    """What a demo should answer."""
    name: str = "turn"
    """Starts the key of each of its calls."""
    basis: Mapping[str, Any] | None = None
    """Goes with its first call."""
    delegates: Delegates | None = None
    kept: KeptHistory | None = None
    """Under `keepHistory`, from its last visit. Once it has answered, from this one."""
    has_prompt: bool = False
    """Whether `task` is for this visit alone, and so follows what it has kept."""
    results: list[tuple[Call, str]] = field(default_factory=list, init=False)
    """Each tool call of the turn, with its result before any cut."""
    returned_files: dict[Call, tuple[File, ...]] = field(
        default_factory=dict, init=False
    )
    remarks: list[str] = field(default_factory=list, init=False)
    """What the agent said along with those calls."""

    def __post_init__(self) -> None:
        self.identity = self.context.identity
        """That of its next call: it takes in each reply and result so far."""
        self._caller = Caller(self.context, self.agent)
        self._validation = Validation(self.context, self.agent, self.task)
        self._calls, self._rounds_left = 0, self.agent.max_tool_rounds
        self._may_call = False
        """Whether it is still free to call tools, which no limit may change."""
        self._offer(())
        self._called_a_server = False
        self._schema: dict[str, Any] | None = None
        if self.agent.output is not str:
            self._schema = strict_schema(as_object(cast(Any, self.agent.output)))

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
        self._open_window("", ())
        self._schema = None
        layout = await self._lay_out(replaying=recorded is not None)
        self._warn_of_losses(self._window.losses)
        if recorded is not None:
            return recorded
        task = "\n\n".join(Entry(message).transcript() for message in layout.messages)
        journal.remember(decision, task)
        return task

    async def take(self) -> T:
        own = await list_tools(self.context, self.agent)
        self._offer(own)
        if self.kept and self.kept.pages.has_cuts:
            self.pages = self.kept.pages
        self._may_call = bool(self._own or self.exits or self.pages)
        instructions = self.agent.instructions
        if self._may_call and self._schema:
            # Local servers never call a tool once a response format is set.
            asked = f"When you need no more tools: {_schema_instruction(self._schema)}"
            instructions = f"{instructions}\n\n{asked}".lstrip()
        self._open_window(instructions, self.agent.files)
        report_files(self.context, self.context.key, self.agent.files)
        try:
            return await self._until_answered()
        except StepFailed as error:
            if own and self._calls == 1:  # The tools that it offered may be at fault.
                error.blamed += (self.context.key.at("tools"),)
            raise

    async def _until_answered(self) -> T:
        schema, repairs_left = self._schema, MAX_REPAIRS
        judge = Judge(
            self.agent.output, self.reader, frozenset(t.name for t in self.exits)
        )
        while True:
            reply = await self._ask()
            verdict = self._verdict(judge, reply)
            if isinstance(verdict, Accepted):
                key = self._caller.last_key
                if objection := await self._validation.objection(key, verdict.value):
                    self._add_to_identity(objection)
                    self._send_back(reply, objection, repairs_left, is_call=False)
                    repairs_left -= 1
                    continue
                self._note_if_cut(reply)
                window = self._window
                self._warn_of_losses([*window.losses, *window.pages.unread()])
                self._keep(reply, verdict.value)
                return cast(T, verdict.value)
            if isinstance(verdict, Called):
                await self._use_tools(reply, verdict.calls)
            elif self._may_call and schema and not verdict.is_call:
                said = "Now give your answer as JSON"
                self._say(
                    reply, f"{said} ({verdict.reason}). {_schema_instruction(schema)}"
                )
                self._may_call = False
            else:
                self._send_back(reply, verdict.reason, repairs_left, verdict.is_call)
                repairs_left -= 1
                self._may_call &= verdict.is_call

    @property
    def window(self) -> ChatWindow | None:
        """None until its tools have been listed."""
        return getattr(self, "_window", None)

    def _offer(self, own: tuple[Tool, ...]) -> None:
        reserved = {tool.name for tool in self.exits}
        self._listed = own
        own = with_delegates(self.context, own, self.delegates)
        self._own = tuple(tool for tool in own if tool.name not in reserved)
        self._shown = tuple(without_fixed(tool, self.agent) for tool in self._own)
        self._read_more = read_more_tool({tool.name for tool in own})
        self._sizes: dict[int, Entry] = {}

    @property
    def _tools(self) -> tuple[Tool, ...]:
        if not self._may_call:
            return ()
        can_read_on = self._window.pages.has_cuts and self._rounds_left > 0
        paging = (self._read_more,) if can_read_on else ()
        return (*self._shown, *paging, *self.exits)

    async def _ask(self) -> Reply:
        self._calls += 1
        basis = self.basis if self._calls == 1 else None
        reply = await self._caller.answer(
            f"{self.name}{self._calls}",
            self.identity,
            self._lay_out,
            # An agent with tools is asked for its typed answer afterwards.
            may_be_empty=self._may_call and self._schema is not None,
            sample=self.sample,
            basis=basis and {**basis, "tools": self._tools},
        )
        self._add_to_identity(reply.text, [(c.name, c.arguments) for c in reply.calls])
        return reply

    def _verdict(self, judge: Judge, reply: Reply) -> Verdict:
        if reply.calls and self._may_call:
            return Called(reply.calls)
        key = self._caller.last_key
        basis = {"reply": reply, "judge": judge}
        decision = Decision(key.at(f"{key.part}.verdict"), self.identity, basis)
        return judge.verdict(reply, self._tools, self.context.state.journal, decision)

    async def _use_tools(self, reply: Reply, wanted: tuple[Call, ...]) -> None:
        exits = {tool.name for tool in self.exits}
        calls = tuple(call for call in wanted if call.name not in exits)
        if calls and not self._rounds_left:
            most = self.agent.max_tool_rounds
            reason = f"it still calls tools after maxToolRounds ({most})"
            raise self.context.failure(reason, self._caller.last_key)
        # What `read_more` gives depends on the budget, so it is no effect, and no part
        # of an identity. A recorded reply may call it where it is not offered today.
        paging = self._read_more.name
        real = tuple(call for call in calls if call.name != paging)
        toolbox = Toolbox(
            self.context, self.agent, self._tools, self._own, self.delegates
        )
        results = await toolbox.call_all(self._caller.last_key, real)
        self._add_to_identity([result.given for result in results])
        servers = {server.source for server in self.agent.mcp_servers}
        served = {tool.name for tool in self._own if tool.source in servers}
        self._called_a_server = any(
            result.is_own and call.name in served for call, result in zip(real, results)
        )
        self.results += zip(real, (result.text for result in results))
        files = {call: r.files for call, r in zip(real, results) if r.files}
        self.returned_files |= files
        said = reply.text if reply.calls else ""  # Else the text was the calls.
        if said.strip():
            self.remarks.append(said)
        texts = (result.text for result in results)
        shown = self._window.add_tool_round(
            Message("assistant", said, tuple(map(for_history, calls)), "", reply.carry),
            [(call, None if call.name == paging else next(texts)) for call in calls],
            {n: files[call] for n, call in enumerate(calls) if call in files},
        )
        self._rounds_left -= 1
        for number, (call, page) in enumerate(zip(calls, shown)):
            if call.name == paging:
                self._report_page(number, call, page)
        if leaving := [call for call in wanted if call.name in exits]:
            if self.results or self.pages:
                self.pages = self._window.pages
            self._warn_of_losses(self._window.losses)
            raise Transferred(leaving[0])

    def _report_page(self, number: int, call: Call, page: str) -> None:
        key, emit = self._caller.last_key, self.context.state.emit
        names = self.context.label, key.at(f"{key.part}.page{number}").text
        emit(events.ToolCalled(*names, call.name, call.arguments))
        emit(events.ToolReturned(*names, call.name, page))

    def _warn_of_losses(self, losses: Sequence[str]) -> None:
        """A recorded answer lacks what it lacked then, whatever the budget is now."""
        context, journal = self.context, self.context.state.journal
        decision = Decision(context.key.at(f"{self.name}.losses"), self.identity)
        if (found := journal.recall(decision)) is None:
            found = [[loss, False] for loss in dict.fromkeys(losses)]
            found += [[cut, True] for cut in self.cuts or ()]
            if found or self.results or self.pages or self.cuts is not None:
                journal.remember(decision, found)
        for loss, incomplete in found:
            warning = f"{context.key.describe(context.state.positions)}: {loss}"
            context.state.warn(warning, incomplete=incomplete)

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
            raise context.failure(reason, self._caller.last_key, *self._validation.keys)
        if is_call:
            advice = ""  # The reason says what to do.
        elif self._schema:
            advice = _schema_instruction(self._schema)
        else:
            advice = "Answer again, in the format asked for."
        self._say(reply, f"That answer is not valid: {reason}. {advice}".rstrip())

    def _note_if_cut(self, reply: Reply) -> None:
        if reply.finish == "length":
            context, most = self.context, self.agent.max_output_tokens or 0
            context.state.emit(events.AnswerCut(context.label, context.key.text, most))
            name = context.key.describe(context.state.positions)
            context.state.warn(
                f"{name}: maxOutputTokens ({most}) cut its answer short",
                # Its format is met, so nothing else would show that the end is missing.
                incomplete=self.reader is not None,
            )

    def _say(self, reply: Reply, response: str) -> None:
        said = reply.text if reply.text.strip() else "(no answer)"
        self._window.add_exchange(
            Message("assistant", said, carry=reply.carry), response
        )

    def _add_to_identity(self, *data: object) -> None:
        given = digest_of(self.identity.given, *data)
        self.identity = self.identity._replace(given=given)

    def _keep(self, reply: Reply, value: object) -> None:
        if not self.agent.keep_history:
            return
        said = Message("assistant", reply.text, carry=reply.carry)
        self.kept = KeptHistory(
            self._window.ending_in(said, with_task=self.has_prompt),
            self._window.pages,
            self.identity.given,
            labelled(self.agent.name, text(value)),
            self._seen,
        )

    def _open_window(self, instructions: str, files: Sequence[File]) -> None:
        task, history, closing = self.task, self.history, self.closing
        self._seen = names_in(history) if self.agent.keep_history else frozenset()
        if self.kept:
            self._seen |= self.kept.seen
            history = self.kept.followed_by(history)
            if self.has_prompt:
                task, closing = "", task
            if not closing and history.entries[-1].messages[-1].role == "assistant":
                closing = "Go on."
        self._window = ChatWindow(
            self.context.budget,
            instructions=instructions,
            task=task,
            notes=self.notes,
            history=history,
            closing=closing,
            pages=self.pages,
            summarise=self._caller.summarise,
            trimmed=self._trimmed,
            files=files,
        )
        self._window.hide_from(self.agent.name)

    async def _lay_out(self, replaying: bool) -> Layout:
        """A recorded reply needs no request, so nothing is paid or failed to make one."""
        if self._called_a_server:
            self._called_a_server = False
            key = self.context.key.at(f"tools{self._calls}")
            if own := await changed_tools(self.context, key, self._listed, replaying):
                self._offer(own)
        untrimmed = cast(ChatWindow, self._window.copy()) if replaying else None
        self._caller.replaying = replaying
        try:
            tools, messages = self._tools, await self._fit()
            if len(self._tools) > len(tools):  # A result was cut to fit.
                messages = await self._fit()
        except (NoRoom, SummaryNotRecorded) as error:
            if not untrimmed:
                most = self.context.budget.tokens
                reason = f"{error}; raise contextBudget.maxInputTokens ({most})"
                raise self.context.failure(reason) from None
            self._window, messages = untrimmed, ()
        finally:
            if not self.kept:  # What it has kept is for no other step to see.
                self.history = self._window.history
        return Layout(messages, self._tools, None if self._tools else self._schema)

    async def _fit(self) -> tuple[Message, ...]:
        tools = self._tools
        if len(tools) not in self._sizes:
            schemas = [tool.as_function() for tool in tools] or self._schema
            self._sizes[len(tools)] = _sized(schemas)
        return await self._window.fit(self._sizes[len(tools)])

    def _trimmed(
        self, action: Literal["dropped", "summarised", "cut"], count: int
    ) -> None:
        context = self.context
        context.state.emit(
            events.ContextTrimmed(context.label, context.key.text, action, count)
        )


def _schema_instruction(schema: dict[str, Any]) -> str:
    shown = json.dumps(schema, ensure_ascii=False)
    return f"Reply with one JSON object only, which fits this schema: {shown}"


def _sized(schemas: object) -> Entry:
    """What tools or an answer's schema add to a request, for the budget to count."""
    if schemas is None:
        return Entry()
    return Entry(Message("system", json.dumps(schemas, ensure_ascii=False)))

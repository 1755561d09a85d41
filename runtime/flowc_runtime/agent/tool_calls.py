"""Carrying out the tool calls of one model reply."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from flowc_runtime import events
from flowc_runtime.agent.structured_output import refuse_constant
from flowc_runtime.core.digests import Identity, digest_of_arguments, digest_of_tools
from flowc_runtime.core.effects import Ask, Call, ListTools, Tool, ToolCall, ToolOutput
from flowc_runtime.core.errors import CallInterrupted, EffectFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.state import StepContext
from flowc_runtime.core.tasks import gather
from flowc_runtime.definitions.exact import written_number
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.steps import DELEGATE, Agent
from flowc_runtime.definitions.validation import validate


class ToolResult(NamedTuple):
    text: str
    is_own: bool = False
    """Whether these are the tool's own words, and not an error that flowc worded."""
    files: tuple[File, ...] = ()

    @classmethod
    def of(cls, output: ToolOutput) -> ToolResult:
        if isinstance(output, str):
            return cls(output, True)
        return cls(output["text"], True, tuple(validate(list[File], output["files"])))

    @property
    def given(self) -> object:
        """What it adds to the identity of the calls that follow."""
        if self.files:
            return [self.text, *(file.sha256 for file in self.files)]
        return self.text if self.is_own else None


class Delegates(Protocol):
    tools: tuple[Tool, ...]
    in_order: bool
    """Whether one call may depend on another, so that they must not run at once."""

    def prepare(
        self, tool: str, arguments: dict[str, Any]
    ) -> Callable[[], Awaitable[ToolOutput]]:
        """Gives the call its number. Both it and the call may raise `EffectFailed`."""


async def list_tools(context: StepContext, agent: Agent[Any]) -> tuple[Tool, ...]:
    if not (agent.plugins or agent.mcp_servers or agent.code_interpreter):
        return ()
    identity = Identity(context.identity.spec, context.identity.given)
    key = context.key.at("tools")
    fixed = {plugin.source: plugin.arguments for plugin in agent.tool_plugins}
    request = ListTools(key, context.path, arguments=fixed, identity=identity)
    try:
        return await context.state.effects.perform(request)
    except EffectFailed as error:
        raise context.failure(str(error), request.key) from None


async def changed_tools(
    context: StepContext, key: StepKey, known: tuple[Tool, ...], replaying: bool
) -> tuple[Tool, ...]:
    """The agent's tools if an MCP server has changed them, and otherwise none."""
    identity = Identity(context.identity.spec, context.identity.given)
    request = ListTools(key, context.path, digest_of_tools(known), identity=identity)
    if replaying and context.state.journal.standing(request) == "new":
        return ()
    try:
        return await context.state.effects.perform(request)
    except EffectFailed:  # Such as a tool under `allowedTools` that is gone.
        return ()


def with_delegates(
    context: StepContext, own: tuple[Tool, ...], delegates: Delegates | None
) -> tuple[Tool, ...]:
    added = delegates.tools if delegates else ()
    for tool in added:
        if any(tool.name == other.name for other in own):
            reason = f"a delegate and another of its tools are both named {tool.name}"
            raise context.failure(f"{reason}; rename one", context.key.at("tools"))
    return (*own, *added)


def without_fixed(tool: Tool, agent: Agent[Any]) -> Tool:
    """The tool as the model sees it."""
    if not (fixed := _fixed(tool, agent)):
        return tool
    schema = dict(tool.parameters)
    schema["properties"] = {
        name: each for name, each in schema["properties"].items() if name not in fixed
    }
    if required := [name for name in schema.pop("required", ()) if name not in fixed]:
        schema["required"] = required
    return replace(tool, parameters=schema)


def _fixed(tool: Tool, agent: Agent[Any]) -> dict[str, Any]:
    """The values under its plugin's `with`, for those parameters that it has."""
    return {
        name: plugin.arguments[name]
        for plugin in agent.tool_plugins
        for name in plugin.keywords
        if plugin.source == tool.source and name in tool.parameters["properties"]
    }


def report_files(context: StepContext, key: StepKey, files: Sequence[File]) -> None:
    for file in files:
        context.state.emit(
            events.FileAttached(context.label, key.text, file.reference())
        )


def _arguments(call: Call) -> dict[str, Any] | None:
    try:
        arguments = json.loads(
            call.arguments or "{}",
            parse_float=written_number,
            parse_constant=refuse_constant,
        )
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def for_history(call: Call) -> Call:
    """Servers refuse a history that holds malformed arguments."""
    return call if _arguments(call) else replace(call, arguments="{}")


class _Prepared(NamedTuple):
    key: StepKey
    call: Call
    """With the values under `with` among its arguments."""
    make: Callable[[], Awaitable[ToolOutput]]


class Toolbox:
    def __init__(
        self,
        context: StepContext,
        agent: Agent[Any],
        offered: tuple[Tool, ...],
        own: tuple[Tool, ...],
        delegates: Delegates | None,
    ) -> None:
        """`own` has the parameters that are hidden in `offered`."""
        self._context, self._agent, self._delegates = context, agent, delegates
        whole = {tool.name: tool for tool in own}
        self._tools = {tool.name: whole.get(tool.name, tool) for tool in offered}
        self._read_only = agent.tool_sources if offered else {}

    async def call_all(self, key: StepKey, calls: tuple[Call, ...]) -> list[ToolResult]:
        gates = [self._gate(call.name) for call in calls]
        work = [
            self._prepare(key.at(f"{key.part}.call{n}"), call, gates.count(gate) > 1)
            for n, (call, gate) in enumerate(zip(calls, gates))
        ]
        results: dict[StepKey, ToolResult] = {}

        async def one_by_one(queue: list[_Prepared]) -> None:
            for each in queue:
                results[each.key] = await self._call(each)

        in_order = [each for each in work if self._must_queue(each.call)]
        queues = [[each] for each in work if not self._must_queue(each.call)]
        queues += [in_order] if in_order else []
        if len(queues) == 1:
            await one_by_one(queues[0])
        else:
            await gather(map(one_by_one, queues))
        return [results[each.key] for each in work]

    def _must_queue(self, call: Call) -> bool:
        tool, delegates = self._tools.get(call.name), self._delegates
        return bool(delegates and delegates.in_order and tool in delegates.tools)

    def _gate(self, name: str) -> str | None:
        """The entry of `approveTools` that the tool falls under."""
        tool = self._tools.get(name)
        if tool is None:
            return None
        names = tool.name, tool.own_name, self._agent.approved_plugins.get(tool.source)
        return next((n for n in self._agent.approve_tools if n in names), None)

    async def _call(self, prepared: _Prepared) -> ToolResult:
        key, call, make = prepared
        emit, step = self._context.state.emit, self._context.label
        emit(events.ToolCalled(step, key.text, call.name, call.arguments))
        try:
            result = ToolResult.of(await make())
        except EffectFailed as error:
            result = ToolResult(f"Error: {error}")
        emit(events.ToolReturned(step, key.text, call.name, result.text))
        report_files(self._context, key, result.files)
        return result

    def _prepare(self, key: StepKey, call: Call, has_twins: bool) -> _Prepared:
        """Awaits nothing, so a delegate's calls are numbered in the reply's order."""
        tool, arguments = self._tools.get(call.name), _arguments(call)
        if tool is None:
            offered = ", ".join(self._tools) or "none"
            reason = f"there is no tool named {call.name}. The tools are: {offered}."
            return _Prepared(key, call, partial(_fail, reason))
        if arguments is None:
            reason = f"the arguments are not a JSON object: {call.arguments}"
            return _Prepared(key, call, partial(_fail, reason))
        if fixed := _fixed(tool, self._agent):
            arguments |= fixed
            call = replace(call, arguments=json.dumps(arguments, ensure_ascii=False))
        request = ToolCall(
            key,
            self._context.path,
            tool.name,
            arguments,
            tool.source,
            tool.read_only or self._read_only.get(tool.source, False),
            self._context.task,
            fixed=tuple(fixed),
            identity=Identity(tool.name, digest_of_arguments(arguments)),
        )
        request = self._as_first_written(request)
        make: Callable[[], Awaitable[ToolOutput]] = partial(self._perform, request)
        if self._delegates and tool.source == DELEGATE:
            try:
                make = self._delegates.prepare(tool.name, arguments)
            except EffectFailed as error:
                return _Prepared(key, call, partial(_fail, str(error)))
        return _Prepared(key, call, partial(self._if_allowed, request, has_twins, make))

    def _as_first_written(self, call: ToolCall) -> ToolCall:
        """A call of unknown outcome is not sent again, however the model spells it."""
        state = self._context.state
        first = state.unanswered.get(self._meaning(call)) if state.unanswered else None
        if first is None or state.journal.standing(call) != "new":
            return call
        identity = Identity(call.name, digest_of_arguments(first))
        return replace(call, arguments=first, identity=identity)

    def _meaning(self, call: ToolCall) -> str:
        """The same with a default written out or left out, and for `"5"` as for `5`."""
        declared = self._tools[call.name].parameters.get("properties", {})
        defaults = {
            name: schema["default"]
            for name, schema in declared.items()
            if isinstance(schema, dict) and "default" in schema
        }
        given = {
            name: json.dumps(value, sort_keys=True).strip('"').removesuffix(".0")
            for name, value in (defaults | call.arguments).items()
            if value is not None
        }
        return digest_of_arguments(call.name, call.key.items, given)

    async def _perform(self, call: ToolCall) -> ToolOutput:
        state = self._context.state
        try:
            return await state.effects.perform(call)
        except CallInterrupted:
            if not call.read_only:
                state.unanswered.setdefault(self._meaning(call), call.arguments)
            raise

    async def _if_allowed(
        self, call: ToolCall, has_twins: bool, make: Callable[[], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        if not await self._is_allowed(call, has_twins):
            self._context.state.denied.add((call.path, call.name))
            raise EffectFailed("a person denied this call, so it was not made.")
        return await make()

    async def _is_allowed(self, call: ToolCall, has_twins: bool) -> bool:
        """An answer stands whatever `approveTools` says now, and so does a result."""
        state, gate = self._context.state, self._gate(call.name)
        shown = json.dumps(call.arguments, ensure_ascii=False)
        question = Ask(
            call.key.at(f"{call.key.part}.approval"),
            call.path,
            f"{self._agent.name}.{gate or call.name}",
            f"{call.step} wants to call {call.name} with {shown}",
            ("approve", "deny"),
            has_twins=has_twins,
            identity=call.identity,
        )
        was_asked = state.journal.standing(question) != "new"
        # A model asks again for what it was denied, and an edit may have lifted the gate.
        is_gated = gate or (call.path, call.name) in state.denied
        if was_asked or (is_gated and state.journal.standing(call) == "new"):
            return await state.effects.perform(question) == "approve"
        return True


async def _fail(reason: str) -> str:
    raise EffectFailed(reason)

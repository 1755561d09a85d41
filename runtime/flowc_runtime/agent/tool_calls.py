"""Carrying out the tool calls of one model reply."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any, NamedTuple

from flowc_runtime import events
from flowc_runtime.core.digests import Identity, digest_of_arguments, digest_of_tools
from flowc_runtime.core.effects import Ask, Call, ListTools, Tool, ToolCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.state import StepContext
from flowc_runtime.core.tasks import gather
from flowc_runtime.definitions.steps import Agent


class ToolResult(NamedTuple):
    text: str
    is_own: bool = False
    """Whether these are the tool's own words, and not an error that flowc worded."""


async def list_tools(context: StepContext, agent: Agent[Any]) -> tuple[Tool, ...]:
    if not (agent.plugins or agent.mcp_servers or agent.code_interpreter):
        return ()
    identity = Identity(context.identity.spec, context.identity.given)
    request = ListTools(context.key.at("tools"), context.path, identity=identity)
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


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _arguments(call: Call) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}", parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def for_history(call: Call) -> Call:
    """Servers refuse a history that holds malformed arguments."""
    return call if _arguments(call) else replace(call, arguments="{}")


class Toolbox:
    def __init__(
        self, context: StepContext, agent: Agent[Any], tools: tuple[Tool, ...]
    ) -> None:
        self._context, self._agent = context, agent
        self._tools = {tool.name: tool for tool in tools}
        self._read_only = agent.tool_sources if tools else {}

    async def call_all(self, key: StepKey, calls: tuple[Call, ...]) -> list[ToolResult]:
        gates = [self._gate(call.name) for call in calls]
        work = [
            (key.at(f"{key.part}.call{n}"), call, gates.count(gate) > 1)
            for n, (call, gate) in enumerate(zip(calls, gates))
        ]
        if len(work) == 1:
            return [await self._call(*work[0])]
        return await gather(self._call(*each) for each in work)

    def _gate(self, name: str) -> str | None:
        """The entry of `approveTools` that the tool falls under."""
        tool = self._tools.get(name)
        names = (tool.name, tool.own_name) if tool else ()
        return next((n for n in self._agent.approve_tools if n in names), None)

    async def _call(self, key: StepKey, call: Call, has_twins: bool) -> ToolResult:
        emit, step = self._context.state.emit, self._context.label
        emit(events.ToolCalled(step, key.text, call.name, call.arguments))
        try:
            result = ToolResult(await self._result(key, call, has_twins), is_own=True)
        except EffectFailed as error:
            result = ToolResult(f"Error: {error}")
        emit(events.ToolReturned(step, key.text, call.name, result.text))
        return result

    async def _result(self, key: StepKey, call: Call, has_twins: bool) -> str:
        tool, arguments = self._tools.get(call.name), _arguments(call)
        if tool is None:
            offered = ", ".join(self._tools) or "none"
            raise EffectFailed(
                f"there is no tool named {call.name}. The tools are: {offered}."
            )
        if arguments is None:
            raise EffectFailed(f"the arguments are not a JSON object: {call.arguments}")
        request = ToolCall(
            key,
            self._context.path,
            tool.name,
            arguments,
            tool.source,
            tool.read_only or self._read_only.get(tool.source, False),
            identity=Identity(tool.name, digest_of_arguments(arguments)),
        )
        if not await self._is_allowed(request, has_twins):
            raise EffectFailed("a person denied this call, so it was not made.")
        return await self._context.state.effects.perform(request)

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
        if was_asked or (gate and state.journal.standing(call) == "new"):
            return await state.effects.perform(question) == "approve"
        return True

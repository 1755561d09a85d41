"""Carrying out the tool calls of one model reply."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.effects import Ask, Call, ListTools, Tool, ToolCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.outline import function_name, outline
from flowc_runtime.core.state import StepContext
from flowc_runtime.core.tasks import gather
from flowc_runtime.definitions.steps import Agent


async def list_tools(context: StepContext, agent: Agent[Any]) -> tuple[Tool, ...]:
    sources = [function_name(plugin) for plugin in agent.plugins]
    sources += (f"{server.name}: {outline(server)}" for server in agent.mcp_servers)
    if agent.code_interpreter:
        sources.append("CodeInterpreter")
    if not sources:
        return ()
    request = ListTools(
        f"{context.place.key}:tools", context.place.path, tuple(sources)
    )
    try:
        tools = await context.state.effects.perform(request)
    except EffectFailed as error:
        raise context.failure(str(error), request.key) from None
    names = {name for tool in tools for name in (tool.name, tool.own_name)}
    unknown = [name for name in agent.approve_tools if name not in names]
    if unknown and not context.state.demo:
        # A misspelt name would otherwise let the real tool run unapproved.
        offered = ", ".join(tool.name for tool in tools)
        reason = f"approveTools names {unknown[0]}, but its tools are {offered}"
        raise context.failure(reason, request.key)
    return tools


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
    ):
        self._context, self._agent = context, agent
        self._tools = {tool.name: tool for tool in tools}

    async def call_all(self, key: str, calls: tuple[Call, ...]) -> list[str]:
        if len(calls) == 1:
            return [await self._call(f"{key}.call0", calls[0])]
        return await gather(
            self._call(f"{key}.call{n}", c) for n, c in enumerate(calls)
        )

    async def _call(self, key: str, call: Call) -> str:
        emit, step = self._context.state.emit, self._context.place.label
        emit(events.ToolCalled(step, key, call.name, call.arguments))
        result = await self._result(key, call)
        emit(events.ToolReturned(step, key, call.name, result))
        return result

    async def _result(self, key: str, call: Call) -> str:
        tool, arguments = self._tools.get(call.name), _arguments(call)
        if tool is None:
            offered = ", ".join(self._tools) or "none"
            return (
                f"Error: there is no tool named {call.name}. The tools are: {offered}."
            )
        if arguments is None:
            return f"Error: the arguments are not a JSON object: {call.arguments}"
        effects, place = self._context.state.effects, self._context.place
        gates = [
            n for n in self._agent.approve_tools if n in (tool.name, tool.own_name)
        ]
        if gates:
            shown = json.dumps(arguments, ensure_ascii=False)
            question = Ask(
                f"{key}.approval",
                place.path,
                f"{self._agent.name}.{gates[0]}",
                f"{place.label} wants to call {tool.name} with {shown}",
                ("approve", "deny"),
            )
            if await effects.perform(question) != "approve":
                return "Error: a person denied this call, so it was not made."
        return await effects.perform(ToolCall(key, place.path, tool.name, arguments))

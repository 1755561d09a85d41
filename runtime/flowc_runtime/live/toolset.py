"""One agent's tools, from all their sources, by the names that the model sees."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from flowc_runtime.core.effects import Tool, ToolOutput
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.tasks import gather
from flowc_runtime.definitions.settings import McpServer
from flowc_runtime.definitions.steps import Agent, function_name, is_built_in
from flowc_runtime.definitions.tool_schemas import wire_schema
from flowc_runtime.tools.names import SANDBOX_TOOL, Origin, wire_names
from flowc_runtime.tools.python_tools import PythonTool
from flowc_runtime.user_code.context import Context

if TYPE_CHECKING:
    from flowc_runtime.live.connections import Connections
    from flowc_runtime.live.setup import Setup


class _OfferedTool(NamedTuple):
    origin: Origin
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any], Context], Awaitable[ToolOutput]]
    source: str
    read_only: bool


class Toolset:
    def __init__(
        self, agent: Agent[Any], setup: Setup, connections: Connections
    ) -> None:
        self._agent, self._setup, self._connections = agent, setup, connections
        self._offers: dict[str, _OfferedTool] | None = None

    async def tools(self) -> tuple[Tool, ...]:
        # A server's tools may have changed. A list that is refused replaces none.
        is_current = self._offers is not None and not self._agent.mcp_servers
        offers = await (self._by_name() if is_current else self._listed())
        tools = tuple(
            Tool(name, o.description, o.parameters, o.origin[1], o.source, o.read_only)
            for name, o in offers.items()
        )
        names = {name for tool in tools for name in (tool.name, tool.own_name)}
        names.update(self._agent.approved_plugins.values())
        names |= self._agent.delegates_by_tool.keys()
        for name in self._agent.approve_tools:
            if name not in names:  # Or a misspelling would let the tool run unapproved.
                offered = ", ".join(tool.name for tool in tools)
                raise EffectFailed(
                    f"approveTools names {name}, but its tools are {offered}"
                )
        self._offers = offers
        return tools

    def check(self, arguments: Mapping[str, Mapping[str, Any]]) -> None:
        """The model could not mend a value under `with`, so a bad one fails the step."""
        for source, tool in self._setup.python_tools(self._agent):
            if given := arguments.get(source):
                tool.check(given)

    async def call(
        self, name: str, arguments: dict[str, Any], context: Context
    ) -> ToolOutput:
        offers = await self._by_name()
        if name not in offers:
            raise EffectFailed(f"there is no tool named {name}")
        return await offers[name].call(arguments, context)

    async def _by_name(self) -> dict[str, _OfferedTool]:
        if self._offers is None:
            self._offers = await self._listed()
        return self._offers

    async def _listed(self) -> dict[str, _OfferedTool]:
        local = [
            _OfferedTool(
                (tool.owner, tool.name),
                tool.description,
                tool.parameters,
                tool.call,
                source,
                is_built_in(source),
            )
            for source, tool in self._python_tools()
        ]
        servers = dict.fromkeys(self._agent.mcp_servers)
        lists = await gather(map(self._served_by, servers)) if servers else []
        remote = [offer for offers in lists for offer in offers]
        names = wire_names([o.origin for o in local], [o.origin for o in remote])
        return dict(zip(names, local + remote))

    def _python_tools(self) -> list[tuple[str, PythonTool]]:
        tools = self._setup.python_tools(self._agent)
        if self._setup.uses_sandbox(self._agent):
            from flowc_runtime.tools.sandbox import code_interpreter

            sandbox = PythonTool(*SANDBOX_TOOL, code_interpreter)
            tools.append((function_name(code_interpreter), sandbox))
        return tools

    async def _served_by(self, settings: McpServer) -> list[_OfferedTool]:
        server = self._connections.server(self._setup.launches[settings], self._setup)
        listed = {tool.name: tool for tool in await server.tools()}
        allowed = listed if settings.allowed_tools is None else settings.allowed_tools
        if unknown := [name for name in allowed if name not in listed]:
            raise EffectFailed(
                f"allowedTools names {', '.join(unknown)}, but the tools of the MCP "
                f"server {settings.name} are: {', '.join(listed) or 'none'}"
            )

        async def call(name: str, arguments: dict[str, Any], _: Context) -> ToolOutput:
            return await server.call(
                name, arguments, seconds=settings.call_timeout_seconds
            )

        return [
            _OfferedTool(
                (settings.name, name),
                listed[name].description or listed[name].title or "",
                wire_schema(listed[name].input_schema),
                partial(call, name),
                settings.source,
                bool((hints := listed[name].annotations) and hints.read_only_hint),
            )
            for name in dict.fromkeys(allowed)
        ]

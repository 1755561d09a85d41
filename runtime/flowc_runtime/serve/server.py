"""The MCP server: each call is a run of its own, over shared connections."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from flowc_runtime import events
from flowc_runtime.api import runs
from flowc_runtime.api.options import Options
from flowc_runtime.chat.messages import takes_a_text
from flowc_runtime.core.errors import FlowError, SetupError, Waiting
from flowc_runtime.definitions.interface import VERSION
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.store import Store
from flowc_runtime.flow.execute import Result
from flowc_runtime.live import checked_setup_of_spec
from flowc_runtime.serve.chat_endpoint import ChatModel
from flowc_runtime.serve.runs import ServedRuns, result_of
from flowc_runtime.serve.tools import WorkflowTool, failure

Context = ServerRequestContext[Any, Any]


class Service:
    def __init__(
        self,
        workflows: Mapping[Path, WorkflowDefinition[Any, Any]],
        answering: Mapping[Path, dict[str, bool]],
        store: Store,
    ) -> None:
        """`workflows` are by their specs. Raises a `SetupError` if any could not run."""
        self.tools: dict[str, WorkflowTool] = {}
        self.runs = ServedRuns(store)
        self.models: dict[str, ChatModel] = {}
        self._origins: dict[str, Path] = {}
        for origin, workflow in workflows.items():
            tool = WorkflowTool(workflow)
            if other := self._origins.get(tool.name):
                raise SetupError(
                    f"{other} and {origin} would both be the tool {tool.name}; "
                    "give one of them another `name`"
                )
            checked_setup_of_spec(origin, workflow)
            self.tools[tool.name], self._origins[tool.name] = tool, origin
            if takes_a_text(workflow):
                self.models[tool.name] = ChatModel(workflow, origin, answering[origin])
        self.server: Server[Any] = Server(
            "flowc",
            version=VERSION,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[t.definition for t in self.tools.values()])

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := self.tools.get(params.name)) is None:
            message = f"there is no tool {params.name} (tools: {', '.join(self.tools)})"
            raise MCPError(types.INVALID_PARAMS, message)
        try:
            return tool.present(await self._run(tool, params.arguments or {}, context))
        except Waiting as waiting:
            return failure(self.runs.how_to_answer(waiting))
        except FlowError as error:
            return failure(str(error))

    async def _run(
        self, tool: WorkflowTool, arguments: dict[str, Any], context: Context
    ) -> Result[Any]:
        inputs, task = tool.read(arguments)
        news: asyncio.Queue[str | None] = asyncio.Queue()

        def hear(event: events.Event) -> None:
            if line := _progress(event):
                news.put_nowait(line)

        async def start(options: Options) -> Result[Any]:
            options |= {"task": task, "on_event": hear}
            return await runs.run(
                tool.workflow, inputs, options, self._origins[tool.name]
            )

        async with self.runs.running(tool.name, tool.workflow, start) as run:
            run.add_done_callback(lambda _: news.put_nowait(None))
            numbers = count(1)
            while line := await news.get():
                await context.session.report_progress(next(numbers), message=line)
            return result_of(run)


def _progress(event: events.Event) -> str | None:
    match event:
        case events.StepStarted():
            return f"{event.step} started"
        case events.StepCompleted():
            return f"{event.step} is done"
        case events.ItemCompleted():
            return f"{event.step} finished an item"
        case events.StepFailed():
            return f"{event.step} failed"
        case events.StepRetried() | events.ModelRetried():
            return f"{event.step} is trying again"
        case events.ToolCalled():
            return f"{event.step} calls {event.tool}"
        case events.Notice():
            return event.message
    return None

"""The MCP server: each call is a run of its own, over shared connections."""

from __future__ import annotations

import asyncio
import logging
import shlex
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from flowc_runtime import events
from flowc_runtime.api import runs
from flowc_runtime.api.options import Options
from flowc_runtime.core.errors import FlowError, RunFailed, SetupError, Waiting
from flowc_runtime.definitions.interface import VERSION
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.store import Store
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import declared
from flowc_runtime.live import Connections, Setup
from flowc_runtime.serve.tools import WorkflowTool, failure

Context = ServerRequestContext[Any, Any]

log = logging.getLogger("flowc.serve")


class Service:
    def __init__(self, workflows: Mapping[Path, WorkflowDefinition[Any, Any]]) -> None:
        """`workflows` are by their specs. Raises a `SetupError` if any could not run."""
        self.tools: dict[str, WorkflowTool] = {}
        self.connections = Connections()
        self._origins: dict[str, Path] = {}
        self._runs: set[asyncio.Task[Result[Any]]] = set()
        for origin, workflow in workflows.items():
            tool = WorkflowTool(workflow)
            if other := self._origins.get(tool.name):
                raise SetupError(
                    f"{other} and {origin} would both be the tool {tool.name}; "
                    "give one of them another `name`"
                )
            Setup.check_spec(origin, workflow)
            self.tools[tool.name], self._origins[tool.name] = tool, origin
        self.server: Server[Any] = Server(
            "flowc",
            version=VERSION,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def stop(self) -> None:
        """Cancels the runs under way, whose callers get an error result."""
        for run in self._runs:
            run.cancel()
        await asyncio.gather(*self._runs, return_exceptions=True)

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
            return failure(_how_to_answer(waiting))
        except FlowError as error:
            return failure(str(error))

    async def _run(
        self, tool: WorkflowTool, arguments: dict[str, Any], context: Context
    ) -> Result[Any]:
        inputs, task = tool.read(arguments)
        news: asyncio.Queue[str | None] = asyncio.Queue()

        def hear(event: events.Event) -> None:
            if isinstance(event, events.RunCompleted):
                log.info("%s: run %s %s", tool.name, event.run_id, event.status)
            elif line := _progress(event):
                news.put_nowait(line)

        options = Options(task=task, on_event=hear, connections=self.connections)
        if any(declared(tool.workflow)):
            options["store"] = Store()  # So that a run that has to wait is not lost.
        origin = self._origins[tool.name]
        # In a task of its own, as anyio would cancel each await of its clean-up too.
        run = asyncio.create_task(runs.run(tool.workflow, inputs, options, origin))
        self._runs.add(run)
        run.add_done_callback(self._runs.discard)
        run.add_done_callback(lambda _: news.put_nowait(None))
        try:
            numbers = count(1)
            while line := await news.get():
                await context.session.report_progress(next(numbers), message=line)
            if run.cancelled():
                raise RunFailed("the run was cancelled, as the server is stopping")
            return run.result()
        finally:
            run.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(run, return_exceptions=True)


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


def _how_to_answer(waiting: Waiting) -> str:
    lines = ["The run has no result yet: it waits for a person."]
    command = ["flowc", "resume", waiting.run_id]
    for ask in waiting.questions:
        lines.append(f"{ask.id} asks: {ask.text}")
        command += ["--answer", f"{ask.id}={'|'.join(ask.choices) or '...'}"]
    lines.append(f"They can go on, in the server's folder, with: {shlex.join(command)}")
    return "\n".join(lines)

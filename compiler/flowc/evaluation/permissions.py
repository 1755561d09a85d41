"""Which acting functions and tools an evaluation may call."""

from __future__ import annotations

from typing import Any

from flowc.evaluation.plan import every_step, step_names
from flowc.ir import steps as ir
from flowc.ir.spec import Spec
from flowc.rows.running import Job
from flowc_runtime.core.effects import Effect, ListTools, Tool, ToolCall
from flowc_runtime.core.errors import EffectFailed, RunFailed, SetupError
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.live import Connections, LiveEffects


class Permissions:
    def __init__(self, job: Job, spec: Spec, call: frozenset[str]) -> None:
        self._job = job
        self._call = call
        self._declared = dict(every_step(spec))
        self._allowed: set[tuple[tuple[str, ...], str]] = set()

    async def refused_tools(self, connections: Connections) -> list[str]:
        """Asks each plugin and server for its tools. Raises a `SetupError`."""
        live = LiveEffects(
            self._job.setup, connections, run_id="", emit=lambda _: None, deltas=False
        )
        refused = []
        for path, step, _ in self._job.workflow.walk():
            if not (isinstance(step, Agent) and step.tool_sources):
                continue
            try:
                tools = await live.perform(ListTools(StepKey(), path))
            except EffectFailed as error:
                raise SetupError(f"{'/'.join(path)}: {error}") from None
            for tool in tools:
                if self._call & self._names(path, step, tool):
                    self._allowed.add((path, tool.name))
                elif not (tool.read_only or step.tool_sources.get(tool.source)):
                    refused.append(f"{step.name}.{tool.own_name or tool.name}")
        return refused

    def check(self, effect: Effect[Any]) -> None:
        """A server may offer a new tool at any time."""
        if isinstance(effect, ToolCall) and not effect.read_only:
            path, step, _ = self._job.workflow.locate(effect.path)
            assert isinstance(step, Agent)
            tool = Tool(effect.name, "", {}, effect.name, effect.source)
            is_named = self._call & self._names(path, step, tool)
            if not is_named and (path, effect.name) not in self._allowed:
                raise RunFailed(
                    f"{effect.step} called {effect.name}, which is not under `call`"
                )

    def _names(self, path: tuple[str, ...], agent: Agent[Any], tool: Tool) -> set[str]:
        """The tool's own, and those of its plugin or server and of its agent."""
        own = {tool.name, tool.own_name} - {""}
        names = own | step_names(path) | {f"{agent.name}.{name}" for name in own}
        names |= {s.name for s in agent.mcp_servers if s.source == tool.source}
        declared = self._declared[path]
        written = declared.plugins if isinstance(declared, ir.Agent) else ()
        for plugin, loaded in zip(written, agent.tool_plugins):
            if loaded.source == tool.source:
                names |= {str(plugin.use), plugin.use.name}
        return names

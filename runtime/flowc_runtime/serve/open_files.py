"""Shares out the files that the process may have open, so that calls queue and do not fail."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.workflow import WorkflowDefinition

_MOST = 65536
_FOR_A_RECORD = 4
"""The lock, the database and SQLite's two side files."""
_MOST_CALLS_AT_ONCE = 32


def files_needed(workflow: WorkflowDefinition[Any, Any], is_recorded: bool) -> int:
    """An estimate: a socket for each model call that may be in flight, and one for tools."""
    calls = sum(
        step.max_parallel if step.items_from else isinstance(step, Agent)
        for _, step, _ in workflow.walk()
    )
    most = workflow.limits.max_parallel or _MOST_CALLS_AT_ONCE
    return min(calls, most) + 1 + (_FOR_A_RECORD if is_recorded else 0)


class OpenFiles:
    def __init__(self) -> None:
        # A quarter is left to Python itself, MCP servers and the user's own code.
        self._total = _raised_limit() * 3 // 4
        self._for_runs = self._connections = 0
        self._runs_queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def is_crowded(self) -> bool:
        return self._connections > self._total // 4

    @asynccontextmanager
    async def for_run(self, files: int) -> AsyncIterator[None]:
        async with self._runs_queue:
            while self._for_runs and files > self._free:
                await self._freed.wait()
            self._for_runs += files
        try:
            yield
        finally:
            self._for_runs -= files
            self._wake()

    async def add_connection(self) -> None:
        """Connections get only half, as each waits for a run, which needs room too."""
        while self._free < 1 or self._connections >= self._total // 2:
            await self._freed.wait()
        self._connections += 1

    def remove_connection(self) -> None:
        self._connections -= 1
        self._wake()

    @property
    def _free(self) -> int:
        return self._total - self._for_runs - self._connections

    def _wake(self) -> None:
        self._freed.set()
        self._freed.clear()


def _raised_limit() -> int:
    """The limit on open files, once it is as high as the process may set it."""
    if sys.platform == "win32":
        return _MOST
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _MOST
    wanted = _MOST if hard == resource.RLIM_INFINITY else min(hard, _MOST)
    with suppress(ValueError, OSError):  # macOS has a lower bound than it tells.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]

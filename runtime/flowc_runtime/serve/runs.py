"""The runs of a server: each in its turn, over shared connections."""

from __future__ import annotations

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import anyio

from flowc_runtime.api.options import Options
from flowc_runtime.cli.resume_command import resume_command
from flowc_runtime.cli.stores import naming
from flowc_runtime.core.errors import FlowError, RunFailed, Waiting
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.store import Store
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import declared
from flowc_runtime.live import Connections
from flowc_runtime.serve.open_files import OpenFiles, files_needed

Start = Callable[[Options], Coroutine[Any, Any, Result[Any]]]

log = logging.getLogger("flowc.serve")


class ServedRuns:
    def __init__(self, store: Store) -> None:
        self.connections, self.files = Connections(), OpenFiles()
        self._store = store
        self._tasks: set[asyncio.Task[Result[Any]]] = set()

    @asynccontextmanager
    async def running(
        self, name: str, workflow: WorkflowDefinition[Any, Any], start: Start
    ) -> AsyncIterator[asyncio.Task[Result[Any]]]:
        """Leaving the block cancels the run."""
        # In a task of its own, as anyio would cancel each await of its clean-up too.
        task = asyncio.create_task(self._run(name, workflow, start))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            yield task
        finally:
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(task, return_exceptions=True)

    async def stop(self) -> None:
        """Cancels the runs under way, whose callers get an error."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def how_to_answer(self, waiting: Waiting) -> str:
        lines = ["The run has no result yet: it waits for a person."]
        lines += (f"{ask.id} asks: {ask.text}" for ask in waiting.questions)
        choices = [(ask.id or ask.name, ask.choices) for ask in waiting.questions]
        line = resume_command(waiting.run_id, shlex.join(naming(self._store)), choices)
        return "\n".join(
            [*lines, f"They can go on, in the server's folder, with: {line}"]
        )

    async def _run(
        self, name: str, workflow: WorkflowDefinition[Any, Any], start: Start
    ) -> Result[Any]:
        options = Options(connections=self.connections)
        if can_wait := any(declared(workflow)):
            # So that a run that has to wait is not lost.
            options["store"] = self._store
        try:
            async with self.files.for_run(files_needed(workflow, can_wait)):
                result = await start(options)
        except FlowError as error:
            status = "waiting" if isinstance(error, Waiting) else "failed"
            log.info("%s: run %s %s", name, error.run_id or "not started:", status)
            raise
        except asyncio.CancelledError:
            log.info("%s: a run was cancelled", name)
            raise
        log.info("%s: run %s %s", name, result.run_id, result.status)
        return result


def result_of(task: asyncio.Task[Result[Any]]) -> Result[Any]:
    if task.cancelled():
        raise RunFailed("the run was cancelled, as the server is stopping")
    return task.result()

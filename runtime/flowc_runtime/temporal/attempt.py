"""One worker's attempt at a drive. Each is a resume, of however little has happened."""

from __future__ import annotations

import asyncio
import logging
from contextlib import closing
from dataclasses import dataclass
from typing import Any, cast

from temporalio import activity
from temporalio.client import Client

from flowc_runtime import tracing
from flowc_runtime.api.execution import Execution
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.api.resumption import Resumption
from flowc_runtime.core.errors import FlowError, RunFailed, SetupError, Waiting
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.live_replay import GRACE_SECONDS
from flowc_runtime.durable.storage import Json
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.live import Connections, Setup
from flowc_runtime.temporal import messages, uploads
from flowc_runtime.temporal.executions import find, overtaken
from flowc_runtime.temporal.history import History
from flowc_runtime.temporal.host import WorkerHost
from flowc_runtime.temporal.messages import Drive, Ending, Failure, Request
from flowc_runtime.temporal.storage import Superseded, TemporalStorage

_MOST_LOST_ATTEMPTS = 5
_SHORT_BYTES = 100_000
_ONLY_ANSWERS = {"answers", "held"}

log = logging.getLogger("flowc.worker")


@dataclass(frozen=True)
class Shared:
    """What the runs of one workflow share in a process."""

    client: Client
    setup: Setup
    connections: Connections
    slots: asyncio.Semaphore
    stopping: asyncio.Event


def options_of(request: Request, info: RunInfo, secrets: Secrets) -> Json:
    if request.attempts != info.attempts:
        raise overtaken(info.id)
    options = dict(messages.shown(request.options, request.check, secrets))
    if "limits" in options:
        options["limits"] = Limits(**options["limits"])
    return options


class Attempt:
    def __init__(
        self, worker: Shared, drive: Drive, history: History, storage: TemporalStorage
    ) -> None:
        self._worker, self._drive = worker, drive
        self._history, self._storage = history, storage
        self._secrets = worker.setup.secrets
        self.host = WorkerHost(
            history, storage, self._secrets, worker.slots, worker.stopping
        )

    async def run(self) -> Ending:
        """Raises `Superseded` where the run is left to another attempt."""
        with closing(self._storage), closing(self.host):
            try:
                return await self._resume()
            except Superseded:
                raise
            except FlowError as error:
                return self._ending(error)

    async def _resume(self) -> Ending:
        history, storage = self._history, self._storage
        if not history.run.info():
            await self._copy_source()
        info = RunInfo.from_json(history.run.info())
        answered = history.run.record_answers(self._secrets)
        is_begun = history.progress.get("drive") == self._drive.number
        if is_begun and info.status != "running":  # Only its result was lost.
            has_failed = info.status in ("failed", "cancelled")
            return self._ending(
                RunFailed(info.error or "cancelled") if has_failed else None
            )
        if not (is_begun or answered) and self._drive.request is None:
            return Ending("waiting")
        if history.lost_attempts >= _MOST_LOST_ATTEMPTS:
            raise RunFailed(
                f"{history.lost_attempts} workers in turn were lost before the run got "
                "any further; see whether one of its calls ends their process"
            )
        execution = await self._prepare(info, is_begun)
        storage.add(answered)
        running = asyncio.create_task(execution.record(storage, info, self.host))
        await self._supervise(running)
        return self._ending(None)

    async def _copy_source(self) -> None:
        """In one batch, so that an attempt that dies leaves all of it or nothing."""
        history, storage = self._history, self._storage
        client, run_id = self._worker.client, history.execution.id
        source = (await find(client, run_id, history.source)).run
        source.record_answers(self._secrets)
        storage.add_files(source.files())
        storage.write(source.info(), source.records(), list(source.events.values()))
        await storage.flush()
        await history.read_until(history.run.info)

    async def _prepare(self, info: RunInfo, is_begun: bool) -> Execution[Any, Any]:
        """The request's options are used once: a later attempt finds what they did."""
        history, storage = self._history, self._storage
        request = history.request_of(self._drive)
        given: Json = {}
        if is_begun:
            unused, check = history.progress["held"]
            given["held"] = messages.shown(unused, check, self._secrets)
        elif self._drive.request is not None:
            given = options_of(request, info, self._secrets)
            storage.add_files(await uploads.download(self._worker.client, request))
        trace = history.progress.get("trace")
        if not trace or given.keys() - _ONLY_ANSWERS:
            trace = f"{history.execution.run_id} {self._drive.number}"
        held = given.pop("held", None)
        options = cast(ResumeOptions, given)
        options["connections"] = self._worker.connections
        options["ask"] = self.host.ask if request.can_ask else None
        workflow = self._worker.setup.workflow
        execution = await Resumption(workflow, storage, info, options).prepare()
        if held:
            execution.preset.hold(held)
        storage.progress = lambda: {
            "drive": self._drive.number,
            "trace": trace,
            "held": messages.hidden(execution.preset.held(), self._secrets),
        }
        if tracing.is_on():
            from flowc_runtime.temporal.spans import SavedSpans

            sent = history.traced if trace == history.progress.get("trace") else ()
            storage.on_saved = SavedSpans(execution.setup, trace, sent).hear
        return execution

    async def _supervise(self, running: asyncio.Task[Any]) -> None:
        """Returns if the run got a result."""
        storage, stopping = self._storage, self._worker.stopping
        try:
            await _first(running, stopping, storage.cancelled)
            deadline = _in_seconds(GRACE_SECONDS)
            if stopping.is_set():
                await _first(running, self.host.without_calls, deadline=deadline)
        except asyncio.CancelledError:
            deadline = _in_seconds(GRACE_SECONDS)
            details = activity.cancellation_details()
            if details and details.cancel_requested:
                storage.cancelled.set()
        if running.done():
            return cast(None, running.result())
        storage.is_moving = not storage.cancelled.is_set()
        # The first cancellation lets sync functions finish, and the second does not.
        for until in (deadline, deadline + 2):
            running.cancel()
            await _first(running, deadline=max(until, _in_seconds(0.5)))
        await asyncio.wait_for(storage.flush(), 5)
        if running.done() and not running.cancelled():
            running.exception()  # The next attempt replays whatever it was.
        if storage.is_moving:
            raise Superseded("the worker is stopping")
        self._log("cancelled")
        raise asyncio.CancelledError

    def _ending(self, error: FlowError | None) -> Ending:
        info = RunInfo.from_json(self._storage.latest_info)
        status: Any = info.status
        if isinstance(error, SetupError) and status == "waiting":
            return Ending("waiting", failure=Failure.of(error, self._secrets))
        if error is None or isinstance(error, Waiting):
            self._log(status)
            is_short = len(messages.to_json(info.output)) < _SHORT_BYTES
            return Ending(status, output=info.output if is_short else None)
        self._log("failed")
        return Ending.failed(Failure.of(error, self._secrets))

    def _log(self, status: str) -> None:
        name = self._worker.setup.workflow.name
        log.info("%s: run %s %s", name, self._history.execution.id, status)


def _in_seconds(seconds: float) -> float:
    return asyncio.get_running_loop().time() + seconds


async def _first(
    task: asyncio.Task[Any], *events: asyncio.Event, deadline: float | None = None
) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    timeout = None if deadline is None else deadline - _in_seconds(0)
    try:
        await asyncio.wait(
            [task, *waits], timeout=timeout, return_when="FIRST_COMPLETED"
        )
    finally:
        for wait in waits:
            wait.cancel()

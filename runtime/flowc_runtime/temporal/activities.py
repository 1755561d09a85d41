"""What a worker does for the workflows. Only it has the variables and the secrets."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import cast

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.api.resumption import Resumption
from flowc_runtime.core.errors import FlowError, RunChanged, RunFailed, SetupError
from flowc_runtime.temporal import messages, uploads
from flowc_runtime.temporal.attempt import Attempt, Shared, options_of
from flowc_runtime.temporal.connecting import unless_closed
from flowc_runtime.temporal.executions import FoundRun, find, is_busy, overtaken
from flowc_runtime.temporal.history import History
from flowc_runtime.temporal.messages import Drive, Ending, Failure, Start, Verdict
from flowc_runtime.temporal.storage import Superseded, claim

_BEAT_SECONDS = 0.25


class Activities:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._secrets = shared, shared.setup.secrets

    @activity.defn(name=messages.DRIVE_ACTIVITY)
    async def drive(self, drive: Drive) -> Ending:
        about, attempt = activity.info(), None
        history = History(
            self._shared.client.get_workflow_handle(
                about.workflow_id or "", run_id=about.workflow_run_id
            )
        )
        try:
            with _heartbeats(lambda: bool(attempt and attempt.host.only_asks)):
                storage = await claim(history, drive.number, about.attempt)
                attempt = Attempt(self._shared, drive, history, storage)
                return await attempt.run()
        except (Superseded, RPCError, TimeoutError) as error:
            raise ApplicationError(
                str(error),
                next_retry_delay=timedelta(seconds=0.1),
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        except Exception as error:  # noqa: BLE001 - Temporal would retry it for ever
            return Ending.failed(self._failure(error))

    @activity.defn(name=messages.CHECK_ACTIVITY)
    async def check(self, run_id: str, start: RawValue) -> Verdict:
        """Closes the run's execution if, and only if, the resume may go on."""
        try:
            with _heartbeats(lambda: False):
                return await self._check(run_id, messages.unpack(start.payload, Start))
        except RPCError:
            raise
        except Exception as error:  # noqa: BLE001 - Temporal would retry it for ever
            return Verdict("refused", self._failure(error))

    async def _check(self, run_id: str, start: Start) -> Verdict:
        client = self._shared.client
        source = client.get_workflow_handle(run_id, run_id=start.source)
        was_busy = not start.dry_run and await is_busy(source)
        found = await find(client, run_id)
        if was_busy:
            raise _still_running(found)
        if found.execution.run_id != start.source:
            raise overtaken(run_id)
        options = options_of(start.request, found.info, self._secrets)
        found.run.record_answers(self._secrets)
        found.run.add_files(await uploads.download(client, start.request))
        workflow = self._shared.setup.workflow
        resumption = Resumption(
            workflow, found.run, found.info, cast(ResumeOptions, options)
        )
        if start.dry_run:
            text = self._secrets.mask(await resumption.describe())
            return Verdict("described", text=text)
        if found.lost_calls and not options.get("allow_changes"):
            raise RunChanged(
                f"{found.lost_calls} of run {run_id}'s calls were in an execution that "
                "Temporal no longer keeps, so they might be made again. Pass "
                "--allow-changes to go on all the same"
            )
        await resumption.prepare()
        with unless_closed():
            await source.terminate(reason="`flowc resume` moved it to a new execution")
        return Verdict("accepted")

    def _failure(self, error: Exception) -> Failure:
        if not isinstance(error, FlowError):
            error = RunFailed(f"the workflow's code raised {error!r}")
        return Failure.of(error, self._secrets)


def _still_running(found: FoundRun) -> SetupError:
    run_id = found.execution.id
    where = "" if found.history else " on a worker of flowc 0.1"
    return SetupError(
        f"run {run_id} is still running{where}, so it cannot be moved or changed. Let it "
        f"end or wait, stop its worker, or run `temporal workflow cancel -w {run_id}`"
    )


@contextmanager
def _heartbeats(only_asks: Callable[[], bool]) -> Iterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            activity.heartbeat(only_asks())

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()

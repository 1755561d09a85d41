"""Follows a run on Temporal to its end, or to a question that nobody here can answer."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import exceptions
from temporalio.client import WorkflowFailureError, WorkflowQueryFailedError
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime import events
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.core.errors import (
    FlowError,
    OutcomeUnknown,
    RunFailed,
    SetupError,
    Waiting,
)
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.live import Secrets
from flowc_runtime.temporal import wire
from flowc_runtime.temporal.answering import Answering
from flowc_runtime.temporal.records import Handle

PATIENCE_SECONDS = 8.0
"""How long a run may be without a worker before the follower says so."""

_POLL_SECONDS = 0.1, 1.0
_QUERY_TIMEOUT = timedelta(seconds=30)
_LASTING = (
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)


class Follower:
    def __init__(
        self,
        execution: Handle,
        sheet: PresetAnswers,
        secrets: Secrets,
        options: ResumeOptions,
        if_silent: str,
    ) -> None:
        """`if_silent` is what to say when no worker answers for the run."""
        self._execution, self._sheet, self._secrets = execution, sheet, secrets
        self._emit = options.get("on_event") or (lambda event: None)
        self._if_silent, self._warned = if_silent, False
        self._woken = asyncio.Event()
        self._answering = Answering(sheet, options.get("ask"), self._woken.set)
        self._pieces, self._unread, self._usage = 0, "", Usage()

    async def follow(self, name: str) -> Result[Any]:
        """The output is JSON data. Cancelling this cancels the run."""
        run_id = self._execution.id
        self._emit(events.RunStarted(run_id, name, False))
        try:
            ending = await self._ending()
            if ending.status == "cancelled":
                raise asyncio.CancelledError
            self._usage = ending.usage
            if ending.status == "failed":
                raise _error(ending)
        except FlowError as error:
            error.run_id, error.usage = run_id, self._usage
            status: events.Status = (
                "waiting" if isinstance(error, Waiting) else "failed"
            )
            self._end(status, None, str(error))
            raise
        except asyncio.CancelledError:
            await self._cancel()
            self._end("cancelled", None)
            raise
        output = self._secrets.reveal(ending.output)
        self._end(ending.status, output)
        return Result(ending.status, output, ending.usage, run_id)

    async def _ending(self) -> wire.Ending:
        ended = asyncio.create_task(ending_of(self._execution))
        watching = asyncio.create_task(self._watch())
        try:
            await asyncio.wait([ended, watching], return_when="FIRST_COMPLETED")
            if not ended.done():
                watching.result()
        finally:
            ended.cancel()
            watching.cancel()
            self._answering.close()
            await asyncio.gather(ended, watching, return_exceptions=True)
        if tail := ended.result().log:
            await self._catch_up(tail)
        return ended.result()

    async def _watch(self) -> None:
        pause, longest = _POLL_SECONDS
        while True:
            self._woken.clear()
            progress = await self._progress()
            self._read(progress.log)
            if progress.log.more:
                continue
            answers = self._answering.answers(progress)
            for answer in answers:
                hidden = replace(answer, value=self._secrets.hide(answer.value))
                # One that is lost is sent again, as its question is still open.
                with suppress(RPCError):
                    await self._execution.signal(wire.ANSWER_SIGNAL, hidden)
            news = answers or progress.log.pieces
            pause = _POLL_SECONDS[0] if news else min(pause * 1.5, longest)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()

    async def _progress(self) -> wire.Progress:
        alarm = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._warn)
        try:
            while not (progress := await ask_progress(self._execution, self._pieces)):
                await asyncio.sleep(0.5)
        finally:
            alarm.cancel()
        if self._warned:
            self._warned = False
            self._emit(events.Notice("A worker has taken the run up."))
        return progress

    def _warn(self) -> None:
        self._warned = True
        self._emit(events.Notice(self._if_silent))

    async def _catch_up(self, tail: wire.Page) -> None:
        while self._pieces < tail.first:
            if not (progress := await ask_progress(self._execution, self._pieces)):
                self._emit(
                    events.Notice("Some events are missing: no worker had them.")
                )
                return
            self._read(progress.log)
        self._read(tail)

    def _read(self, page: wire.Page) -> None:
        pieces = page.pieces[self._pieces - page.first :]
        self._pieces += len(pieces)
        *lines, self._unread = (self._unread + "".join(pieces)).split("\n")
        for event in map(wire.read_event, map(json.loads, lines)):
            if isinstance(event, events.ModelReplied):
                self._usage = self._usage.plus_call(
                    event.input_tokens, event.output_tokens
                )
            self._emit(event)

    async def _cancel(self) -> None:
        try:
            async with asyncio.timeout(2 * PATIENCE_SECONDS):
                await stop(self._execution)
        except (RPCError, TimeoutError, FlowError):
            self._emit(events.Notice("Temporal does not answer, so the run may go on."))

    def _end(
        self, status: events.Status, output: Any, error: str | None = None
    ) -> None:
        if status not in ("failed", "cancelled"):
            for message in self._sheet.unused():
                self._emit(events.Notice(message))
        last = events.RunCompleted(
            self._execution.id, status, output, self._usage, error
        )
        self._secrets.masking(self._emit)(last)


async def ask_progress(execution: Handle, first: int = 0) -> wire.Progress | None:
    """None if no worker answers."""
    with suppress(RPCError, WorkflowQueryFailedError):
        progress: wire.Progress = await execution.query(
            wire.PROGRESS_QUERY,
            first,
            result_type=wire.Progress,
            rpc_timeout=_QUERY_TIMEOUT,
        )
        return progress
    return None


async def ending_of(execution: Handle) -> wire.Ending:
    """Waits for it, through any restart of Temporal."""
    while True:
        try:
            ending: wire.Ending = await execution.result(follow_runs=False)
            return ending
        except WorkflowFailureError as failure:
            return _ending_in(failure.cause)
        except RPCError as error:
            if error.status in _LASTING:
                raise RunFailed(f"Temporal no longer shows the run: {error}") from None
        await asyncio.sleep(1)


async def stop(execution: Handle) -> None:
    """Only a worker can wind a run up. Without one, it is cut off where it stands."""
    try:
        await execution.cancel()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS / 2):
                await ending_of(execution)
        except TimeoutError:
            await execution.terminate(reason="cancelled while it had no worker")
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:  # It had ended already.
            raise


def _ending_in(cause: BaseException) -> wire.Ending:
    if isinstance(cause, exceptions.CancelledError):
        return wire.Ending("cancelled")
    if isinstance(cause, exceptions.ApplicationError) and cause.details:
        ending: wire.Ending = wire.unpack(wire.pack(cause.details[0]), wire.Ending)
        return ending
    return wire.Ending("failed", error=f"Temporal ended the run: {cause}")


def _error(ending: wire.Ending) -> FlowError:
    if ending.interrupted:
        return OutcomeUnknown(*ending.interrupted)
    return SetupError(ending.error) if ending.refused else RunFailed(ending.error)

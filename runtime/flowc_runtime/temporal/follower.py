"""Follows a run on Temporal to its end, or to a question that nobody here can answer."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from temporalio.common import RawValue
from temporalio.service import RPCError

from flowc_runtime import events
from flowc_runtime.api.options import CommonOptions
from flowc_runtime.api.resumption import finished
from flowc_runtime.core.errors import FlowError, RunFailed, Waiting
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.live_replay import GRACE_SECONDS
from flowc_runtime.environment.secrets import Secrets, without_placeholders
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.temporal import messages
from flowc_runtime.temporal.answering import Answering, ask_of
from flowc_runtime.temporal.connecting import retrying, unless_closed
from flowc_runtime.temporal.executions import overtaken, under_way
from flowc_runtime.temporal.history import Handle, History, Tail
from flowc_runtime.temporal.messages import Ending, Request
from flowc_runtime.temporal.stored_run import event_of

PATIENCE_SECONDS = 8.0
"""How long a run may be without a worker before the follower says so."""

_OWN_EVENTS = (events.RunStarted, events.RunCompleted)


class Follower:
    def __init__(
        self,
        history: History,
        workflow: str,
        secrets: Secrets,
        options: CommonOptions,
        if_silent: str,
    ) -> None:
        """`if_silent` is what to say when no worker answers for the run."""
        self._history, self._workflow = history, workflow
        self._execution, self._secrets = history.execution, secrets
        self._listener = options.get("on_event") or (lambda event: None)
        self._if_silent, self._tail = if_silent, Tail(history)
        self._answering = Answering(
            history, secrets, options.get("ask"), self._tail.wake
        )
        self._request = ""
        self._first_drive: int | None = None
        self._told: set[str] = set()
        self._position, self._has_started = 0, False
        self._ahead: Mapping[str, list[str]] = {}

    async def follow(self, request: Request, *, is_new: bool = False) -> Result[Any]:
        """Follows a request that the execution was started with.

        The output is JSON data. Cancelling this, or either method below, cancels the run.
        """
        self._request = request.id
        if is_new:
            self._start()
        async with self._following():
            return await self._result()

    async def resume(self, request: Request) -> Result[Any]:
        """Has a run that waits driven again."""
        async with self._following():
            await self._send(request)
            return await self._result()

    async def join(self, preset: PresetAnswers) -> Result[Any]:
        """Follows a run that is under way."""
        history, held = self._history, preset.held()
        self._first_drive, self._ahead = max(1, len(history.drives)), held["ahead"]
        self._start()
        async with self._following():
            await history.read_until(history.run.info)
            for key, answer in held["pinned"].items():
                if record := history.run.waiting.get(key):
                    await self._answering.send(record["id"], answer)
            return await self._result()

    @asynccontextmanager
    async def _following(self) -> AsyncIterator[None]:
        history = self._history
        watching = asyncio.create_task(
            watch_for_workers(self._execution, self._listener, self._if_silent, history)
        )
        with closing(self._tail):
            try:
                yield
            except asyncio.CancelledError:
                self._answering.close()
                self._start()
                await self._cancel()
                self._end("cancelled")
                raise
            finally:
                watching.cancel()
                self._answering.close()

    async def _result(self) -> Result[Any]:
        ending = await self._ending()
        if ending.status == "cancelled":
            raise asyncio.CancelledError
        info = self._info
        if ending.status in ("completed", "incomplete"):
            result = finished(info, None, self._secrets)
            for warning in result.warnings[len(info.warnings) :]:
                self._listener(events.Warned(warning))
            self._end(ending.status)
            return replace(result, status=ending.status)
        error: FlowError = RunFailed(ending.message)
        if ending.failure:
            error = ending.failure.error()
        elif ending.status == "waiting":
            error = Waiting([ask_of(question) for question in info.questions])
        error.run_id, error.usage = info.id, info.usage
        if self._has_started:
            self._end(ending.status, str(error))
        raise error

    async def _ending(self) -> Ending:
        while True:
            changed = self._tail.next_change()
            self._tell()
            if self._has_started and self._first_drive is not None:
                await self._answering.attend(self._ahead)
            ending = None if changed.is_set() else self._final_ending()
            if ending and not (
                ending.status == "waiting" and await self._answer_ahead()
            ):
                return ending
            await changed.wait()

    def _final_ending(self) -> Ending | None:
        history = self._history
        if self._first_drive is None:
            if history.closing and self._request != history.requests[0].id:
                raise overtaken(self._execution.id)
            return history.closing
        own, ending = history.endings.get(self._first_drive), history.ending
        if self._request and own and own.status == "waiting" and own.failure:
            return own
        if not ending or ending.status != "waiting":
            return history.closing
        if self._answering.is_busy:
            return None
        # A later refusal is this follower's business only if it gave an answer.
        return ending if self._answering.has_answered else replace(ending, failure=None)

    async def _answer_ahead(self) -> bool:
        """Answers for questions that the run had not yet shown go to it once it waits."""
        if not any(question.name in self._ahead for question in self._info.questions):
            return False
        held, self._ahead = {"pinned": {}, "ahead": self._ahead}, {}
        await self._send(
            Request.of({"held": held}, self._secrets, attempts=self._info.attempts)
        )
        return True

    async def _send(self, request: Request) -> None:
        self._request, self._first_drive = request.id, None
        payload = RawValue(messages.pack(request))
        with unless_closed():
            await retrying(
                partial(self._execution.signal, messages.RESUME_SIGNAL, payload)
            )

    def _tell(self) -> None:
        """Each event once, although an attempt that takes over replays them all."""
        history = self._history
        if self._first_drive is None:
            for drive in history.drives:
                if history.request_of(drive).id == self._request:
                    self._first_drive = drive.number
        if self._first_drive is None:
            return
        rows, self._position = history.log[self._position :], len(history.log)
        for drive_number, row in rows:
            if drive_number >= self._first_drive and row.identity not in self._told:
                self._told.add(row.identity)
                self._start()
                event = event_of(row)
                if event and not isinstance(event, _OWN_EVENTS):
                    self._listener(event)

    def _start(self) -> None:
        if not self._has_started:
            self._has_started = True
            self._listener(events.RunStarted(self._execution.id, self._workflow, False))

    def _end(self, status: events.Status, error: str | None = None) -> None:
        info = self._info
        if status not in ("failed", "cancelled"):
            for name in self._ahead:
                self._listener(events.Notice(f"An answer to {name} was not used."))
        output = each_text(without_placeholders, info.output)
        self._listener(
            events.RunCompleted(
                info.id, status, output, info.usage, error, info.warnings
            )
        )

    @property
    def _info(self) -> RunInfo:
        data = self._history.run.info()
        return RunInfo.from_json(data) if data else RunInfo(id=self._execution.id)

    async def _cancel(self) -> None:
        if self._history.closing:
            return
        stopping = asyncio.create_task(stop(self._execution))
        stopping.add_done_callback(lambda _: self._tail.wake())
        try:
            async with asyncio.timeout(GRACE_SECONDS + 2 * PATIENCE_SECONDS):
                while not self._history.closing:
                    if stopping.done():
                        stopping.result()
                    await self._tail.next_change().wait()
                    self._tell()
        except (RPCError, TimeoutError):
            self._listener(
                events.Notice("Temporal does not answer, so the run may go on.")
            )
        finally:
            stopping.cancel()


async def stop(execution: Handle) -> None:
    """Only a worker can wind a run up. Without one, it is cut off where it stands."""
    with unless_closed():
        await execution.cancel()
        while True:
            await asyncio.sleep(1)
            if not under_way(await execution.describe()):
                return await execution.terminate(reason="cancelled")


async def watch_for_workers(
    execution: Handle,
    listener: events.Listener,
    if_silent: str,
    history: History | None = None,
) -> None:
    """Says when the execution has long had work that no worker takes."""
    looks, length = 0, -1
    while True:
        await asyncio.sleep(PATIENCE_SECONDS / 4)
        is_attended = bool(history and (history.ending or history.length != length))
        length = history.length if history else 0
        with suppress(RPCError):
            is_attended = is_attended or bool(under_way(await execution.describe()))
        if is_attended and looks >= 4:
            listener(events.Notice("A worker has taken the run up."))
        looks = 0 if is_attended else looks + 1
        if looks == 4:
            listener(events.Notice(if_silent))

"""Reads an execution's history, which takes no worker."""

from __future__ import annotations

import asyncio
import base64
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowHandle

from flowc_runtime.durable.storage import EventRow, Json
from flowc_runtime.temporal import messages
from flowc_runtime.temporal.connecting import retrying
from flowc_runtime.temporal.deduplication import Decoder
from flowc_runtime.temporal.messages import Answer, Drive, Ending, Part, Request, unpack
from flowc_runtime.temporal.stored_run import StoredRun

Handle = WorkflowHandle[Any, Any]


class History:
    """All that has been read so far. `storage` says what a batch holds."""

    def __init__(self, execution: Handle) -> None:
        self.execution, self.run, self.decoder = execution, StoredRun(), Decoder()
        self.source = ""
        """The execution that this one goes on from."""
        self.requests: list[Request] = []
        self.drives: list[Drive] = []
        self.endings: dict[int, Ending] = {}
        """By the number of their drive."""
        self.closing: Ending | None = None
        """Once the execution is closed."""
        self.progress: Json = {}
        """What the last batch left for an attempt that takes over."""
        self.log: list[tuple[int, EventRow]] = []
        """The events in the order in which they were written, each with its drive."""
        self.traced: set[str] = set()
        """The events of the trace that is under way."""
        self.asking: dict[str, bool] = {}
        """The keys of the questions that are a person's to answer."""
        self.declined: set[str] = set()
        self.is_answered = False
        """Whether an `answer` signal has come since the last drive began."""
        self.last_part = Part(0, 0, 0)
        self.lost_attempts = 0
        """Those in a row that got no result."""
        self.length = self.size = self.signals = self.updates = 0
        self._pieces: list[bytes] = []
        self._early: list[Answer] = []
        self._rows: list[EventRow] = []
        self._events = execution.fetch_history_events(wait_new_event=True)

    @property
    def ending(self) -> Ending | None:
        """That of the last drive, unless it is under way or another is due."""
        ending = self.endings.get(len(self.drives))
        if ending and ending.status == "waiting":
            taken = sum(drive.request is not None for drive in self.drives)
            is_due = self.is_answered or taken < len(self.requests)
            return self.closing or (None if is_due else ending)
        return ending or self.closing

    def request_of(self, drive: Drive) -> Request:
        return Request() if drive.request is None else self.requests[drive.request]

    async def read_until(self, is_enough: Callable[[], object]) -> None:
        """Or to the end. It waits for what has yet to happen."""
        while not (self.closing or is_enough()):
            await self.read_event()

    async def read_event(self) -> None:
        event = await retrying(self._events.__anext__)
        self.length, self.size = event.event_id, self.size + event.ByteSize()
        self._apply(event)

    def _apply(self, event: HistoryEvent) -> None:
        kind = event.WhichOneof("attributes") or ""
        about: Any = getattr(event, kind, event)
        match kind.removesuffix("_event_attributes").removeprefix(
            "workflow_execution_"
        ):
            case "started":
                start = unpack(about.input.payloads[0], messages.Start)
                self.source, self.requests = start.source, [start.request]
                self.run.write(start.info, (), ())
            case "update_accepted":
                self.updates += 1
                head, data = about.accepted_request.input.args.payloads
                self._add_part(unpack(head, Part), data.data)
            case "signaled":
                self.signals += 1
                self._hear(about.signal_name, about.input.payloads)
            case "activity_task_scheduled":
                self.drives.append(unpack(about.input.payloads[0], Drive))
                self.last_part = Part(len(self.drives), 0, 0)
                self.is_answered, self.declined, self.lost_attempts = False, set(), 0
            case "activity_task_completed":
                ending = unpack(about.result.payloads[0], Ending)
                self.endings[len(self.drives)] = ending
            case "canceled":
                self.closing = Ending("cancelled")
            case "completed" | "failed" if len(self.drives) in self.endings:
                self.closing = self.endings[len(self.drives)]
            case "failed" | "terminated" | "timed_out":
                reason = getattr(about, "reason", "") or "see `temporal workflow show`"
                self.closing = Ending("failed", f"Temporal ended the run: {reason}")

    def _hear(self, signal: str, payloads: Sequence[Payload]) -> None:
        if signal == messages.APPEND:
            part, last = unpack(payloads[0], Part), self.last_part
            if (part.drive, part.attempt) == (last.drive, last.attempt):
                self._add_part(part, payloads[1].data)
        elif signal == messages.RESUME_SIGNAL:
            self.requests.append(Request())
            with suppress(ValueError, IndexError):
                self.requests[-1] = unpack(payloads[0], Request)
        elif signal == messages.ANSWER_SIGNAL:
            self.is_answered = True
            with suppress(ValueError, IndexError):  # Anyone may signal anything.
                answer = unpack(payloads[0], Answer)
                if answer.value is None:
                    self.declined.add(answer.key)
                if self.run.info():
                    self.run.hear(answer)
                else:
                    self._early.append(answer)

    def _add_part(self, part: Part, data: bytes) -> None:
        if part.number == 0:
            self.last_part, self._pieces = part, []
            if part.attempt > 1:
                self.lost_attempts += 1
        elif part.number == self.last_part.number + 1:  # Else it was sent twice.
            self.last_part = part
            self._pieces.append(data)
            if part.ends_batch:
                encoded, self._pieces = b"".join(self._pieces), []
                self._add_batch(json.loads(self.decoder.decode(encoded)))

    def _add_batch(self, batch: Json) -> None:
        rows = [self._row(*written) for written in batch["events"]]
        files = batch.get("files", {}).items()
        self.run.add_files({name: base64.b64decode(data) for name, data in files})
        self.run.write(batch["info"], batch["records"], rows)
        while self._early:
            self.run.hear(self._early.pop(0))
        if progress := batch["progress"]:  # Else it is the copy of the source.
            if progress["trace"] != self.progress.get("trace"):
                self.traced = set()
            if progress["drive"] != self.progress.get("drive"):
                self.asking = {}
            self.progress = progress
            self.asking |= batch["asking"]
            self.log += ((progress["drive"], row) for row in rows)
            self.traced.update(row.identity for row in rows)
        if any(record.get("outcome") for record in batch["records"]):
            self.lost_attempts = 0

    def _row(
        self, name: str | int, attempt: int, position: int, *rest: Any
    ) -> EventRow:
        """An event that was written before is its number, and its times if they differ."""
        if isinstance(name, str):
            time, elapsed, data = rest
            self._rows.append(
                EventRow(name, attempt, position, time, elapsed, json.dumps(data))
            )
            return self._rows[-1]
        was = self._rows[name]
        time, elapsed = rest or (was.time, was.elapsed)
        row = EventRow(was.identity, attempt, position, time, elapsed, was.event)
        self._rows[name] = row
        return row


class Tail:
    """Keeps a history up to date for any number of waiters, from the first one on."""

    def __init__(self, history: History) -> None:
        self._history, self._changed = history, asyncio.Event()
        self._reading: asyncio.Task[None] | None = None

    def next_change(self) -> asyncio.Event:
        """Set once more has been read, or `wake` is called."""
        self._reading = self._reading or asyncio.create_task(self._read())
        if self._reading.done():
            self._reading.result()
        return self._changed

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    async def _read(self) -> None:
        try:
            await self._history.read_until(self.wake)
        finally:
            self.wake()

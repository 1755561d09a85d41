"""Appends a run's info, records and events to its history, in batches.

A batch is JSON, deduplicated and cut into parts. Where it matters that this attempt is
still the run's own, as before an acting call, a part is an update, which the workflow
can refuse. Temporal allows an execution only 2,000 of those, so the others are signals.
"""

from __future__ import annotations

import asyncio
import base64
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from temporalio.client import WorkflowUpdateFailedError
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.core.errors import FlowError, LimitReached, RunFailed
from flowc_runtime.durable.storage import EventRow, Json
from flowc_runtime.temporal.connecting import retrying
from flowc_runtime.temporal.deduplication import Encoder
from flowc_runtime.temporal.history import History
from flowc_runtime.temporal.messages import APPEND, Part, to_json
from flowc_runtime.temporal.stored_run import StoredRun

# Temporal ends an execution at 50 MiB, and takes 10,000 signals and 2,000 updates.
# No call starts past these, which leaves room for those under way.
MAX_BYTES, MAX_SIGNALS, MAX_UPDATES = 40_000_000, 9_000, 1_800
_LAST_BYTE = 49_000_000
_BYTES_AROUND_A_PART = 1000
_PART_BYTES, _SIGNAL_BYTES = 1_000_000, 200_000
_QUESTION_CHARACTERS = 100_000


class Superseded(FlowError):
    """The execution is closed, or another attempt has claimed it."""


async def claim(history: History, drive: int, attempt: int) -> TemporalStorage:
    """Shuts out every earlier attempt, and reads all that they wrote."""
    part = Part(drive, attempt, 0)
    is_cancelled = await _send(history, part, b"", is_checked=True)
    await history.read_until(lambda: history.last_part == part)
    storage = TemporalStorage(history)
    if is_cancelled:
        storage.cancelled.set()
    return storage


class TemporalStorage:
    """A `RunStorage`, for the attempt whose claim is the last thing in `history`."""

    def __init__(self, history: History) -> None:
        self._history, self._run = history, history.run
        self.last_part = history.last_part
        self.cancelled = asyncio.Event()
        self.is_moving = False
        """Another worker will go on, so this attempt's end is not the run's."""
        self.progress: Callable[[], Json | None] = lambda: None
        self.on_saved: Callable[[Sequence[EventRow]], None] = lambda rows: None
        self._encoder = Encoder(history.decoder.chunks)
        self._events = {
            row.identity: (number, row.time)
            for number, row in enumerate(self._run.events.values())
        }
        self._size = history.size
        self._signals, self._updates = history.signals, history.updates
        self._waiting = StoredRun()
        self._waiting.write(None, list(self._run.waiting.values()), ())
        self._shown = self._questions()
        self.latest_info = self._run.info()
        self._info: Json | None = None
        self._records: dict[int, Json] = {}
        self._files = dict(self._run.files())
        self._unsent_files: dict[str, str] = {}
        self._rows: list[EventRow] = []
        self._asking: dict[str, bool] = {}
        self._is_durable = False
        self._written = self._saved = 0
        self._sending = asyncio.Lock()
        self._pushes: set[asyncio.Task[None]] = set()
        self._alarm: asyncio.TimerHandle | None = None
        self._latency = 0.0
        self._fault: FlowError | None = None

    def info(self) -> Json:
        return self._run.info()

    def records(self) -> list[Json]:
        return self._run.records()

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def add_files(self, files: Mapping[str, bytes]) -> None:
        for name in files.keys() - self._files.keys():
            self._files[name] = files[name]
            self._unsent_files[name] = base64.b64encode(files[name]).decode()

    def event_times(self) -> dict[str, tuple[float, float]]:
        return self._run.event_times()

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        if info and info["status"] == "cancelled" and self.is_moving:
            info, events = None, ()
        self._info = info or self._info
        self.latest_info = info or self.latest_info
        self.add(records)
        self._rows += events
        self._is_durable |= durable
        self._written += 1
        if not self._alarm:
            # What nobody waits for is held back as Temporal slows and signals run out.
            delay = 4 * self._latency + self._signals / 500
            self._alarm = asyncio.get_running_loop().call_later(delay, self._push)

    def add(self, records: Sequence[Json]) -> None:
        """They go along with the next write, if there is one."""
        self._records |= {record["id"]: record for record in records}
        self._waiting.write(None, [r for r in records if "question" in r], ())

    def set_asking(self, key: str, is_asking: bool) -> None:
        """Tells followers to put a question to their person, or to stop."""
        self._asking[key] = is_asking
        self.write(None, (), ())

    async def flush(self) -> None:
        precedes_a_call = self._is_durable and not self.cancelled.is_set()
        await asyncio.shield(self._push())
        if self._fault:
            raise self._fault
        if precedes_a_call and self.cancelled.is_set():
            await asyncio.Event().wait()  # The cancellation is on its way here.

    def check_room(self) -> None:
        if self._size > MAX_BYTES:
            raise _too_large(self._size)
        if self._signals > MAX_SIGNALS or self._updates > MAX_UPDATES:
            raise LimitReached(
                "the run has made as many calls as one Temporal history can record; "
                "resume it, which starts a new history and repeats none"
            )

    def close(self) -> None:
        for pending in (self._alarm, *self._pushes):
            if pending:
                pending.cancel()

    def _push(self) -> asyncio.Task[None]:
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        task = asyncio.create_task(self._save(self._written))
        self._pushes.add(task)
        task.add_done_callback(self._pushes.discard)
        return task

    async def _save(self, wanted: int) -> None:
        """Whatever is written while one batch is on its way goes into the next."""
        async with self._sending:
            if self._saved < wanted and not self._fault:
                try:
                    await self._send_batch()
                except FlowError as fault:
                    self._fault = fault

    async def _send_batch(self) -> None:
        written, rows, is_durable = self._written, self._rows, self._is_durable
        batch = {
            "info": self._info,
            "records": list(self._records.values()),
            "events": [self._compact(row) for row in rows],
            "asking": self._asking,
            "progress": self.progress(),
        }
        if self._unsent_files:
            batch["files"], self._unsent_files = self._unsent_files, {}
        questions = list(self._changed_questions())
        self._info, self._records, self._rows, self._asking = None, {}, [], {}
        self._is_durable = False
        data = await asyncio.to_thread(self._encoder.encode, to_json(batch))
        if self._size + len(data) > _LAST_BYTE:
            raise _too_large(self._size + len(data))
        pieces = [
            data[at : at + _PART_BYTES] for at in range(0, len(data), _PART_BYTES)
        ]
        parts = list(zip_longest(pieces, questions))
        for number, (piece, asked) in enumerate(parts, 1):
            # Large signals that come faster than the workflow takes them make it replay.
            is_checked = is_durable or len(data) > _SIGNAL_BYTES
            await self._send_part(
                piece or b"", asked or {}, number == len(parts), is_checked
            )
        self._saved = written
        self.on_saved(rows)

    async def _send_part(
        self, data: bytes, questions: Json, is_last: bool, is_checked: bool
    ) -> None:
        last = self.last_part
        part = Part(last.drive, last.attempt, last.number + 1, is_last, questions)
        sent = time.monotonic()
        if await _send(self._history, part, data, is_checked):
            self.cancelled.set()
        self.last_part, self._latency = part, time.monotonic() - sent
        self._size += len(data) + len(to_json(questions)) + _BYTES_AROUND_A_PART
        if is_checked:
            self._updates += 1
        else:
            self._signals += 1

    def _compact(self, row: EventRow) -> list[Any]:
        number, before = self._events.get(row.identity, (len(self._events), None))
        self._events[row.identity] = number, row.time
        if before is None:
            return [*row[:-1], json.loads(row.event)]
        times = () if before == row.time else (row.time, row.elapsed)
        return [number, row.attempt, row.position, *times]

    def _questions(self) -> dict[str, Json]:
        return {key: data["question"] for key, data in self._waiting.waiting.items()}

    def _changed_questions(self) -> Iterator[Json]:
        """In groups that each fit a part."""
        before, self._shown = self._shown, self._questions()
        group: Json = dict.fromkeys(before.keys() - self._shown.keys())
        size = 0
        for key, question in self._shown.items():
            if question != before.get(key):
                text = question["text"]
                if len(text) > _QUESTION_CHARACTERS:
                    text = f"{text[:_QUESTION_CHARACTERS]} […]"
                group[key] = question | {"text": text}
                if (size := size + len(json.dumps(group[key]))) > _SIGNAL_BYTES:
                    yield group
                    group, size = {}, 0
        yield group


async def _send(history: History, part: Part, data: bytes, is_checked: bool) -> bool:
    """Gives whether the run is known to be cancelled."""
    execution, name = history.execution, f"{part.drive}.{part.attempt}.{part.number}"
    send: Any = partial(execution.execute_update, id=name)
    send = send if is_checked else execution.signal
    try:
        return bool(await retrying(partial(send, APPEND, args=[part, data])))
    except WorkflowUpdateFailedError as error:
        raise Superseded(str(error.cause)) from None
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise Superseded("the run's execution is closed") from None
        raise RunFailed(f"Temporal refused to record the run: {error}") from None


def _too_large(size: int) -> LimitReached:
    return LimitReached(
        f"the run has outgrown Temporal's history ({size / 1e6:.0f} MB); split the work "
        "into several runs, keep large data in files, or run it without --temporal"
    )

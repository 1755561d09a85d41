"""A run as its history gives it, with the answers that came by signal."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.validation import adapter
from flowc_runtime.durable.recorder import restored, stored
from flowc_runtime.durable.storage import EventRow, Json
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.human.answers import chosen
from flowc_runtime.temporal.messages import Answer, shown

_EVENTS: dict[str, Any] = {
    kind.type: kind
    for kind in vars(events).values()
    if isinstance(kind, type) and issubclass(kind, events.Event)
    if "type" in vars(kind)
}


def event_of(row: EventRow) -> events.Event | None:
    """None for a kind of event that only a later flowc knows."""
    data = json.loads(row.event)
    kind = _EVENTS.get(data["type"])
    return adapter(kind).validate_python(data) if kind else None


def _is_waiting(record: Json) -> bool:
    return "question" in record and not (record.get("outcome") or "state" in record)


class StoredRun:
    """A `RunStorage` in memory."""

    def __init__(self) -> None:
        self._info: Json = {}
        self._files: dict[str, bytes] = {}
        self.by_id: dict[int, Json] = {}
        self.events: dict[str, EventRow] = {}
        self.waiting: dict[str, Json] = {}
        """The records of the questions that wait, by key."""
        self.signalled: dict[int, list[Answer]] = {}
        """By record, what was sent while it waited. A later question gets none of it."""

    def info(self) -> Json:
        return self._info

    def records(self) -> list[Json]:
        return [self.by_id[number] for number in sorted(self.by_id)]

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def add_files(self, files: Mapping[str, bytes]) -> None:
        self._files |= files

    def event_times(self) -> dict[str, tuple[float, float]]:
        return {name: (row.time, row.elapsed) for name, row in self.events.items()}

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        self._info = info or self._info
        self.events |= {row.identity: row for row in events}
        for record in records:
            key, self.by_id[record["id"]] = record["key"], record
            if _is_waiting(record):
                self.waiting[key] = record
            elif self.waiting.get(key, {}).get("id") == record["id"]:
                del self.waiting[key]

    async def flush(self) -> None:
        pass

    def hear(self, answer: Answer) -> None:
        if record := self.waiting.get(answer.key):
            self.signalled.setdefault(record["id"], []).append(answer)

    def answer_to(self, key: str, secrets: Secrets) -> str | None:
        """The first that was signalled and fits. Anyone may signal anything."""
        record = self.waiting.get(key)
        for answer in self.signalled.get(record["id"], ()) if record else ():
            with suppress(SetupError):
                value = answer.value
                value = shown(value, answer.check, secrets) if answer.check else value
                choices = self.waiting[key]["question"]["choices"]
                if value is not None and (choice := chosen(value, choices)) is not None:
                    return choice
        return None

    def record_answers(self, secrets: Secrets) -> list[Json]:
        """Makes each signalled answer its question's outcome. Gives those records."""
        last = (max(r["id"], r.get("ended", 0)) for r in self.by_id.values())
        clock, answered = count(max(last, default=0) + 1), []
        for key, data in self.waiting.items():
            if (answer := self.answer_to(key, secrets)) is not None:
                record = restored(data, secrets)
                record = replace(record, outcome={"value": answer}, ended=next(clock))
                answered.append(stored(record, secrets))
        self.write(None, answered, ())
        return answered

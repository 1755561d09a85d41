"""A run as its history gives it, with the answers that came by signal."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.validation import adapter
from flowc_runtime.durable.in_memory import MemoryStorage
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


class StoredRun(MemoryStorage):
    def __init__(self) -> None:
        super().__init__()
        self.waiting: dict[str, Json] = {}
        """The records of the questions that wait, by key."""
        self.signalled: dict[int, list[Answer]] = {}
        """By record, what was sent while it waited. A later question gets none of it."""

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        super().write(info, records, events)
        for record in records:
            key = record["key"]
            if _is_waiting(record):
                self.waiting[key] = record
            elif self.waiting.get(key, {}).get("id") == record["id"]:
                del self.waiting[key]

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

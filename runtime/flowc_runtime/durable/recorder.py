"""Writes a run to its storage without its secrets, and reads it back with them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.files import FileContents
from flowc_runtime.durable.event_log import EventLog
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.storage import Json, RunStorage
from flowc_runtime.environment.secrets import Secrets, variables_in
from flowc_runtime.human.answers import Pending

_WITH_TEXT = ("outcome", "plugin_fields")
_DEFAULTS = {field.name: field.default for field in fields(Record)}


class Recorder:
    """One attempt at a run: its start, or one resume."""

    def __init__(
        self, storage: RunStorage, info: RunInfo, secrets: Secrets, files: FileContents
    ) -> None:
        """`info` holds real values."""
        self._storage, self._secrets = storage, secrets
        self.info = replace(info, attempts=info.attempts + 1)
        self.events = EventLog(storage.event_times(), self.info.attempts, self._write)
        self._unwritten: dict[int, Json] = {}
        self._files, self._files_written = files, 0

    def save(self, records: Sequence[Record], *, durable: bool = False) -> None:
        self._add(records)
        self._write(durable=durable)

    def update(self, records: Sequence[Record], **changes: Any) -> None:
        """Saves how the run stands."""
        self.info = replace(self.info, updated=time.time(), **changes)
        self._add(records)
        self._write(hidden_info(self.info, self._secrets).as_json())

    async def flush(self) -> None:
        await self._storage.flush()

    def _add(self, records: Sequence[Record]) -> None:
        for record in records:
            self._unwritten[record.id] = stored(record, self._secrets)

    def _write(self, info: Json | None = None, durable: bool = False) -> None:
        if new := list(self._files.by_hash.items())[self._files_written :]:
            self._storage.add_files(dict(new))
            self._files_written += len(new)
        records, rows = list(self._unwritten.values()), self.events.unwritten
        self._storage.write(info, records, rows, durable=durable)
        self._unwritten, self.events.unwritten = {}, []


def restored(data: Json, secrets: Secrets) -> Record:
    """A secret goes back in only if its variable still has the value that it had."""
    data = dict(data)
    check = data.pop("check", None)
    hidden = [data.get(name) for name in _WITH_TEXT]
    texts = secrets.reveal(hidden)
    if check and digest_of(texts) != check:
        texts, data["changed_variables"] = hidden, variables_in(hidden)
    data |= zip(_WITH_TEXT, texts)
    if question := data.get("question"):
        data["question"] = Pending.from_json(question)
    data |= {"key": StepKey.parse(data["key"]), "identity": Identity(*data["identity"])}
    return Record(**data)


def revealed(
    info: RunInfo, name: str, hidden: Any, secrets: Secrets
) -> tuple[Any, bool]:
    """A value of the info with its secrets, and whether it is sure to be as it was."""
    value = secrets.reveal(hidden)
    is_same = not variables_in(hidden) or info.checks.get(name) == digest_of(value)
    return value, is_same


def stored(record: Record, secrets: Secrets) -> Json:
    data = {
        name: value
        for name, default in _DEFAULTS.items()
        if (value := getattr(record, name)) != default
    }
    data |= {"key": record.key.text, "identity": list(record.identity)}
    if record.question:
        data["question"] = _masked(record.question, secrets)._asdict()
    texts = [data.get(name) for name in _WITH_TEXT]
    if data.pop("changed_variables", None):
        # Its placeholders were never replaced, and no value may fill them now.
        return data | {"check": "changed"}
    hidden = secrets.hide(texts)
    data |= {name: text for name, text in zip(_WITH_TEXT, hidden) if text is not None}
    return data | {"check": digest_of(texts)} if variables_in(hidden) else data


def hidden_info(info: RunInfo, secrets: Secrets) -> RunInfo:
    checks: dict[str, str] = {}

    def hide(name: str, value: Any) -> Any:
        if variables_in(hidden := secrets.hide(value)):
            checks[name] = digest_of(value)
        return hidden

    return replace(
        info,
        inputs={name: hide(f"inputs.{name}", v) for name, v in info.inputs.items()},
        defaults=secrets.hide(info.defaults),
        task=hide("task", info.task),
        model=hide("model", info.model),
        output=hide("output", info.output),
        error=info.error and secrets.mask(info.error),
        warnings=tuple(map(secrets.mask, info.warnings)),
        questions=tuple(_masked(question, secrets) for question in info.questions),
        checks=checks,
    )


def _masked(question: Pending, secrets: Secrets) -> Pending:
    return question._replace(text=secrets.mask(question.text))

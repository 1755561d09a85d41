"""All the runs of a batch or an evaluation, in one SQLite file."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

from flowc_runtime.durable.info import RunInfo, TimedEvent
from flowc_runtime.durable.storage import EventRow, Json
from flowc_runtime.durable.store.errors import explained
from flowc_runtime.durable.store.sqlite import (
    checked_files,
    connect,
    format_version,
    pack,
    unpack,
)

FORMAT = 1
BATCH_FILE = "batch.sqlite"
ROW_ID = re.compile(
    r"(?P<batch>(?:batch|eval)-[0-9a-f]{8})"
    r"(?:\.(?P<number>[0-9a-f]{1,15})|:(?P<line>[0-9]{1,15}))"
)
"""A run's own id, or the line that its row had when the batch was last run."""

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE batch (info TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE rows (
    id INTEGER PRIMARY KEY, cells TEXT NOT NULL, inputs TEXT NOT NULL, line INTEGER
);
CREATE INDEX rows_by_cells ON rows (cells, line);
CREATE INDEX rows_by_inputs ON rows (inputs, line);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, tag TEXT, note TEXT NOT NULL,
    info TEXT NOT NULL, checksum INTEGER NOT NULL
);
CREATE INDEX runs_by_tag ON runs (tag) WHERE tag IS NOT NULL;
CREATE TABLE records (
    run INTEGER NOT NULL, id INTEGER NOT NULL, record TEXT NOT NULL,
    checksum INTEGER NOT NULL, UNIQUE (run, id)
);
CREATE TABLE events (
    run INTEGER NOT NULL, identity TEXT NOT NULL, attempt INTEGER NOT NULL,
    position INTEGER NOT NULL, time REAL NOT NULL, elapsed REAL NOT NULL,
    event TEXT NOT NULL, UNIQUE (run, identity)
);
CREATE TABLE files (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE run_files (run INTEGER NOT NULL, sha256 TEXT NOT NULL, UNIQUE (run, sha256));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def is_batch(folder: Path) -> bool:
    return (folder / BATCH_FILE).exists()


class BatchFile:
    """Only the process that holds the folder's lock may write to it."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self.id, path = folder, folder.name, folder / BATCH_FILE
        with explained(folder):
            if create:
                path.touch(0o600)
            self.sql = connect(path, timeout=5)
            try:
                self.sql.execute("PRAGMA synchronous = NORMAL")
                self._check_format(create)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self.sql.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with explained(self.folder), self.sql:
            yield self.sql

    def summary(self) -> RunInfo | None:
        """The batch as `flowc runs` lists it."""
        with explained(self.folder):
            found = self.sql.execute("SELECT info, checksum FROM batch").fetchone()
            return RunInfo.from_json(unpack(*found)) if found else None

    def summarise(self, info: RunInfo) -> None:
        query = "REPLACE INTO batch (rowid, info, checksum) VALUES (1, ?, ?)"
        with self.transaction() as sql:
            sql.execute(query, pack(info.as_json()))

    @contextmanager
    def matching(self) -> Iterator[None]:
        """Around `claim`. Each row that is kept can be claimed once."""
        with self.transaction() as sql:
            sql.execute("UPDATE rows SET line = NULL WHERE line IS NOT NULL")
            yield

    def oldest_free(
        self, by: Literal["cells", "inputs"], cells: str, inputs: str
    ) -> int | None:
        """The number of the oldest unclaimed row that has the same digests."""
        query = (
            f"SELECT id FROM rows WHERE {by} = ? AND line IS NULL ORDER BY id LIMIT 1"
        )
        found = self.sql.execute(query, [cells if by == "cells" else inputs]).fetchone()
        return found[0] if found else None

    def free_rows(self) -> Iterator[tuple[int, str]]:
        """The number and the inputs of each unclaimed row, newest first."""
        query = "SELECT id, inputs FROM rows WHERE line IS NULL ORDER BY id DESC"
        return self.sql.execute(query)

    def claim(self, number: int | None, cells: str, inputs: str, line: int) -> int:
        """Without a number, it is a new row."""
        number = number or next(self._numbers)
        query = "REPLACE INTO rows VALUES (?, ?, ?, ?)"
        self.sql.execute(query, (number, cells, inputs, line))
        return number

    def run(self, number: int) -> BatchRun:
        """In a batch, a row's run has the row's number."""
        return BatchRun(self, number)

    def new_run(self, tag: str) -> BatchRun:
        """In an evaluation a row has many runs, which are found by their tag."""
        return BatchRun(self, next(self._numbers), tag)

    def tagged(self, tag: str) -> list[BatchRun]:
        """Oldest first."""
        with explained(self.folder):
            query = "SELECT id FROM runs WHERE tag = ? ORDER BY id"
            return [BatchRun(self, n, tag) for (n,) in self.sql.execute(query, [tag])]

    def find(self, run_id: str) -> BatchRun | None:
        """The run that a `ROW_ID` names, if it has started."""
        if not (parts := ROW_ID.fullmatch(run_id)):
            return None
        if parts["line"]:
            query = "SELECT id FROM rows JOIN runs USING (id) WHERE line = ?"
            key = int(parts["line"])
        else:
            query, key = "SELECT id FROM runs WHERE id = ?", int(parts["number"], 16)
        with explained(self.folder):
            found = self.sql.execute(query, [key]).fetchone()
        return self.run(found[0]) if found else None

    @cached_property
    def _numbers(self) -> Iterator[int]:
        """They start at random, as an id is an idempotency key even after a deletion."""
        query = "SELECT max(id) FROM rows UNION ALL SELECT max(id) FROM runs"
        with explained(self.folder):
            last = max(each or 0 for (each,) in self.sql.execute(query))
        return count(last + 1 if last else 2**36 + int.from_bytes(os.urandom(5)) // 2)

    def _check_format(self, create: bool) -> None:
        found = format_version(self.sql, FORMAT, f"the batch at {self.folder}")
        if not found and create:
            self.sql.executescript(_SCHEMA)
        elif not found:
            raise ValueError("it has no format version")


class BatchRun:
    """A `RunStorage`: one run in a `BatchFile`."""

    def __init__(self, file: BatchFile, number: int, tag: str | None = None) -> None:
        self._file, self._number, self._tag = file, number, tag
        self.id = f"{file.id}.{number:x}"
        self._is_note_saved = True

    @cached_property
    def note(self) -> Json:
        """What the command keeps about the run. Change it with `annotate`."""
        found = self._select("SELECT note FROM runs WHERE id = ?")
        with explained(self._file.folder):
            return json.loads(found[0][0]) if found else {}

    def annotate(self, entries: Json) -> None:
        """They are saved with the next write."""
        self.note.update(entries)
        self._is_note_saved = False

    def started(self) -> RunInfo | None:
        found = self._unpacked("SELECT info, checksum FROM runs WHERE id = ?")
        return RunInfo.from_json(found[0]) if found else None

    def info(self) -> Json:
        return self._unpacked("SELECT info, checksum FROM runs WHERE id = ?")[0]

    def records(self) -> list[Json]:
        return self._unpacked(
            "SELECT record, checksum FROM records WHERE run = ? ORDER BY id"
        )

    def files(self) -> dict[str, bytes]:
        query = (
            "SELECT sha256, data FROM run_files JOIN files USING (sha256) WHERE run = ?"
        )
        with explained(self._file.folder):
            return checked_files(self._select(query))

    def add_files(self, files: Mapping[str, bytes]) -> None:
        """A file that many runs have is stored once."""
        uses = ((self._number, name) for name in files)
        with self._file.transaction() as sql:
            sql.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", files.items())
            sql.executemany("INSERT OR IGNORE INTO run_files VALUES (?, ?)", uses)

    def events(self) -> list[TimedEvent]:
        rows = self._select(
            "SELECT time, elapsed, event FROM events WHERE run = ?1 AND attempt = "
            "(SELECT max(attempt) FROM events WHERE run = ?1) ORDER BY position"
        )
        with explained(self._file.folder):
            return [TimedEvent(row[0], row[1], json.loads(row[2])) for row in rows]

    def event_times(self) -> dict[str, tuple[float, float]]:
        rows = self._select("SELECT identity, time, elapsed FROM events WHERE run = ?")
        return {identity: (time, elapsed) for identity, time, elapsed in rows}

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        sql, run = self._file.sql, self._number
        with explained(self._file.folder):
            if durable:
                sql.execute("PRAGMA synchronous = FULL")
            with sql:
                if info:
                    row = (run, self._tag, json.dumps(self.note), *pack(info))
                    sql.execute("REPLACE INTO runs VALUES (?,?,?,?,?)", row)
                elif not self._is_note_saved:
                    query = "UPDATE runs SET note = ? WHERE id = ?"
                    sql.execute(query, (json.dumps(self.note), run))
                sql.executemany(
                    "REPLACE INTO records VALUES (?,?,?,?)",
                    ((run, record["id"], *pack(record)) for record in records),
                )
                sql.executemany(
                    "REPLACE INTO events VALUES (?,?,?,?,?,?,?)",
                    ((run, *event) for event in events),
                )
            self._is_note_saved = True
            if durable:
                sql.execute("PRAGMA synchronous = NORMAL")

    async def flush(self) -> None:
        """Any commit outlives the process."""

    def _select(self, query: str) -> list[Any]:
        with explained(self._file.folder):
            return self._file.sql.execute(query, [self._number]).fetchall()

    def _unpacked(self, query: str) -> list[Json]:
        rows = self._select(query)
        with explained(self._file.folder):
            return [unpack(*row) for row in rows]

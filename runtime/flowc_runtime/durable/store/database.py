"""One run's SQLite file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from flowc_runtime.durable import format1
from flowc_runtime.durable.info import TimedEvent
from flowc_runtime.durable.storage import EventRow, Json
from flowc_runtime.durable.store.errors import NothingWritten, explained
from flowc_runtime.durable.store.sqlite import (
    checked_files,
    connect,
    format_version,
    pack,
    unpack,
)

FORMAT = 2
DATABASE = "run.sqlite"

_RECORDS = """
CREATE TABLE records (
    id INTEGER PRIMARY KEY, record TEXT NOT NULL, checksum INTEGER NOT NULL
)"""
_FILES = (
    "CREATE TABLE IF NOT EXISTS files (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL)"
)
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE run (info TEXT NOT NULL, checksum INTEGER NOT NULL);
{_RECORDS};
CREATE TABLE events (
    identity TEXT NOT NULL UNIQUE, attempt INTEGER NOT NULL, position INTEGER NOT NULL,
    time REAL NOT NULL, elapsed REAL NOT NULL, event TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """A `RunStorage`. A file of format 1 is read as it is, and migrated when written."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, path = folder, folder / DATABASE
        with explained(folder):
            if create:
                # SQLite gives its side files the permissions of this one.
                path.touch(0o600)
            elif not path.exists():
                raise NothingWritten(f"{DATABASE} is missing")
            self._sql = connect(path, timeout=5)
            try:
                self._sql.execute("PRAGMA synchronous = NORMAL")
                if create:
                    self._sql.executescript(_SCHEMA)
                self._format = self._known_format()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._sql.close()

    def verify(self) -> None:
        with explained(self.folder):
            if self._sql.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("it fails SQLite's integrity check")

    def info(self) -> Json:
        with explained(self.folder):
            info = self._stored_info()
        return format1.info(info) if self._format == 1 else info

    def records(self) -> list[Json]:
        with explained(self.folder):
            if self._format == 1:
                return self._format1_records()
            rows = self._sql.execute("SELECT record, checksum FROM records ORDER BY id")
            return [unpack(*row) for row in rows]

    def files(self) -> dict[str, bytes]:
        with explained(self.folder):
            if not self._sql.execute("PRAGMA table_info(files)").fetchone():
                return {}
            return checked_files(self._sql.execute("SELECT sha256, data FROM files"))

    def add_files(self, files: Mapping[str, bytes]) -> None:
        with explained(self.folder), self._sql:
            self._sql.execute(_FILES)
            self._sql.executemany(
                "INSERT OR IGNORE INTO files VALUES (?, ?)", files.items()
            )

    def events(self) -> list[TimedEvent]:
        attempt = "sitting" if self._format == 1 else "attempt"
        query = (
            "SELECT time, elapsed, event FROM events "
            f"WHERE {attempt} = (SELECT max({attempt}) FROM events) ORDER BY position"
        )
        with explained(self.folder):
            rows = self._sql.execute(query)
            return [TimedEvent(row[0], row[1], json.loads(row[2])) for row in rows]

    def event_times(self) -> dict[str, tuple[float, float]]:
        with explained(self.folder):
            rows = self._sql.execute("SELECT identity, time, elapsed FROM events")
            return {identity: (time, elapsed) for identity, time, elapsed in rows}

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        with explained(self.folder):
            if self._format == 1:
                self._migrate()
            if durable:
                self._sql.execute("PRAGMA synchronous = FULL")
            with self._sql:
                self._put(info, records)
                self._sql.executemany(
                    "REPLACE INTO events VALUES (?,?,?,?,?,?)", events
                )
            if durable:
                self._sql.execute("PRAGMA synchronous = NORMAL")

    async def flush(self) -> None:
        """Any commit outlives the process."""

    def _put(self, info: Json | None, records: Sequence[Json]) -> None:
        if info:
            query = "REPLACE INTO run (rowid, info, checksum) VALUES (1, ?, ?)"
            self._sql.execute(query, pack(info))
        rows = ((record["id"], *pack(record)) for record in records)
        self._sql.executemany("REPLACE INTO records VALUES (?, ?, ?)", rows)

    def _stored_info(self) -> Json:
        if not (row := self._sql.execute("SELECT * FROM run").fetchone()):
            raise NothingWritten("it says nothing of the run")
        info: Json = unpack(*row)
        return info

    def _format1_records(self) -> list[Json]:
        rows = self._sql.execute("SELECT * FROM effects ORDER BY rowid").fetchall()
        outcomes = ((key, request, unpack(*packed)) for key, request, *packed in rows)
        entries = ((k, r, None if "started" in o else o) for k, r, o in outcomes)
        return format1.records("0.1 store", entries, self._stored_info()["questions"])

    def _migrate(self) -> None:
        info, records = self.info(), self.records()
        with self._sql:
            self._sql.execute("BEGIN")
            self._sql.execute(_RECORDS)
            self._put(info, records)
            self._sql.execute("DROP TABLE effects")
            self._sql.execute("ALTER TABLE events RENAME sitting TO attempt")
            self._sql.execute(f"PRAGMA user_version = {FORMAT}")
        self._format = FORMAT

    def _known_format(self) -> int:
        found = format_version(self._sql, FORMAT, f"the record at {self.folder}")
        if not found:
            raise NothingWritten("it has no format version")
        return found

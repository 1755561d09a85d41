"""One run's SQLite file, and the lock that says a process is driving the run."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from flowc_runtime.core.errors import FlowError
from flowc_runtime.durable import format1
from flowc_runtime.durable.info import TimedEvent
from flowc_runtime.durable.storage import EventRow, Json

FORMAT = 2
DATABASE, LOCK = "run.sqlite", "lock"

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


class StoreError(FlowError):
    """The store cannot be read or written, or does not hold what was asked for."""


class RunNotFound(StoreError):
    """There is no run, or no conversation, of that id."""


class EmptyRecord(StoreError):
    """A run's folder holds nothing yet, as when its process died in making it."""


class _Empty(ValueError):
    pass


class RunBusy(StoreError):
    """A run is still running, or a conversation has a turn that runs or waits."""


@contextmanager
def explained(folder: Path, remove_with: str = "") -> Iterator[None]:
    """Turns what the disk and SQLite raise into a `StoreError`."""
    try:
        yield
    except (OSError, sqlite3.Error, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        damage = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
        if isinstance(error, OSError) or not code.startswith(damage):
            message = (
                f"cannot use the run store at {folder} ({cause}). Check the disk's "
                "free space and the folder's permissions; what is recorded is kept"
            )
        else:
            command = remove_with or f"flowc runs --delete {folder.name}"
            message = (
                f"the record at {folder} is damaged ({cause}). Restore it from a "
                f"copy, or remove it with `{command}`"
            )
        kind = EmptyRecord if isinstance(error, _Empty) else StoreError
        raise kind(message) from None


def lock(folder: Path) -> sqlite3.Connection:
    """Held until it is closed. SQLite uses the system's locks, which die with us."""
    with explained(folder):
        if not (path := folder / LOCK).exists():
            path.touch(0o600)
        held = sqlite3.connect(path, timeout=0.2, isolation_level=None)
        try:
            held.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            held.close()
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            message = f"run {folder.name} is still running; let it end, or stop it"
            raise RunBusy(message) from None
        return held


def is_locked(folder: Path) -> bool:
    try:
        with closing(connect(folder / LOCK, timeout=0)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


class Database:
    """A `RunStorage`. A file of format 1 is read as it is, and migrated when written."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, path = folder, folder / DATABASE
        with explained(folder):
            if create:
                # SQLite gives its side files the permissions of this one.
                path.touch(0o600)
            elif not path.exists():
                raise _Empty(f"{DATABASE} is missing")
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
            files = dict(self._sql.execute("SELECT sha256, data FROM files"))
            if any(sha256(data).hexdigest() != name for name, data in files.items()):
                raise ValueError("a file's checksum does not match")
            return files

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
            raise _Empty("it says nothing of the run")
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
        found: int = self._sql.execute("PRAGMA user_version").fetchone()[0]
        if not found:
            raise _Empty("it has no format version")
        if found > FORMAT:
            raise StoreError(
                f"the record at {self.folder} has format {found}, and this flowc "
                f"reads formats up to {FORMAT}; use the flowc that wrote it"
            )
        return found


def connect(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw", timeout=timeout, uri=True
    )


def pack(data: dict[str, Any]) -> tuple[str, int]:
    text = json.dumps(data)
    return text, zlib.crc32(text.encode())


def unpack(text: str, checksum: int) -> Any:
    # SQLite would not notice a changed letter, and it would be replayed as an answer.
    if zlib.crc32(str(text).encode()) != checksum:
        raise ValueError("a checksum does not match")
    return json.loads(text)

"""One run's SQLite file, and the lock that says a process is driving the run."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from flowc_runtime.core.errors import FlowError
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.durable.store.info import RunInfo, TimedEvent

FORMAT = 1
DATABASE, LOCK = "run.sqlite", "lock"

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE run (info TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE effects (
    key TEXT NOT NULL UNIQUE, fingerprint TEXT NOT NULL,
    outcome TEXT NOT NULL, checksum INTEGER NOT NULL
);
CREATE TABLE events (
    identity TEXT NOT NULL UNIQUE, sitting INTEGER NOT NULL, position INTEGER NOT NULL,
    time REAL NOT NULL, elapsed REAL NOT NULL, event TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SPENT = """
SELECT count(*), total(json_extract(outcome, '$.reply.input_tokens')),
    total(json_extract(outcome, '$.reply.output_tokens'))
FROM effects WHERE outcome LIKE '{"reply"%'
"""


class StoreError(FlowError):
    """The store cannot be read or written, or does not hold what was asked for."""


class EventRow(NamedTuple):
    identity: str
    sitting: int
    position: int
    time: float
    elapsed: float
    event: str


@contextmanager
def explained(folder: Path) -> Iterator[None]:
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
            message = (
                f"the record at {folder} is damaged ({cause}). Restore it from a "
                f"copy, or remove it with `flowc runs --delete {folder.name}`"
            )
        raise StoreError(message) from None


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
            raise StoreError(message) from None
        return held


def is_locked(folder: Path) -> bool:
    try:
        with closing(_connect(folder / LOCK, timeout=0)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


class Database:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, path = folder, folder / DATABASE
        with explained(folder):
            if create:
                # SQLite gives its side files the permissions of this one.
                path.touch(0o600)
            elif not path.exists():
                raise ValueError(f"{DATABASE} is missing")
            self._sql = _connect(path, timeout=5)
            try:
                self._sql.execute("PRAGMA synchronous = NORMAL")
                if create:
                    self._sql.executescript(_SCHEMA)
                self._check_format()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._sql.close()

    def verify(self) -> None:
        with explained(self.folder):
            if self._sql.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("it fails SQLite's integrity check")

    def info(self) -> RunInfo:
        with explained(self.folder):
            if not (row := self._sql.execute("SELECT * FROM run").fetchone()):
                raise ValueError("it says nothing of the run")
            return RunInfo.from_json(_unpack(*row))

    def outcomes(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each effect's key, fingerprint and outcome, in the order they ended."""
        with explained(self.folder):
            for row in self._sql.execute("SELECT * FROM effects ORDER BY rowid"):
                yield row[0], row[1], _unpack(*row[2:])

    def spent(self) -> Usage:
        with explained(self.folder):
            return Usage(*map(int, self._sql.execute(_SPENT).fetchone()))

    def events(self) -> list[TimedEvent]:
        query = (
            "SELECT time, elapsed, event FROM events "
            "WHERE sitting = (SELECT max(sitting) FROM events) ORDER BY position"
        )
        with explained(self.folder):
            rows = self._sql.execute(query)
            return [TimedEvent(row[0], row[1], json.loads(row[2])) for row in rows]

    def event_times(self) -> dict[str, tuple[float, float]]:
        with explained(self.folder):
            rows = self._sql.execute("SELECT identity, time, elapsed FROM events")
            return {identity: (time, elapsed) for identity, time, elapsed in rows}

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Any commit outlives the process. A `durable` one outlives a power cut."""
        with explained(self.folder):
            if durable:
                self._sql.execute("PRAGMA synchronous = FULL")
            with self._sql:
                yield
            if durable:
                self._sql.execute("PRAGMA synchronous = NORMAL")

    def put_info(self, data: dict[str, Any]) -> None:
        self._sql.execute(
            "REPLACE INTO run (rowid, info, checksum) VALUES (1, ?, ?)", _pack(data)
        )

    def put_outcome(self, key: str, fingerprint: str, outcome: dict[str, Any]) -> None:
        row = (key, fingerprint, *_pack(outcome))
        self._sql.execute("REPLACE INTO effects VALUES (?, ?, ?, ?)", row)

    def put_events(self, rows: Iterable[EventRow]) -> None:
        self._sql.executemany("REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)

    def drop_outcomes(self, keys: Iterable[str]) -> None:
        self._sql.executemany("DELETE FROM effects WHERE key = ?", zip(keys))

    def _check_format(self) -> None:
        (found,) = self._sql.execute("PRAGMA user_version").fetchone()
        if not found:
            raise ValueError("it has no format version")
        if found != FORMAT:
            raise StoreError(
                f"the record at {self.folder} has format {found}, and this flowc "
                f"reads format {FORMAT}; use the flowc that wrote it"
            )


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw", timeout=timeout, uri=True
    )


def _pack(data: dict[str, Any]) -> tuple[str, int]:
    text = json.dumps(data)
    return text, zlib.crc32(text.encode())


def _unpack(text: str, checksum: int) -> Any:
    # SQLite would not notice a changed letter, and it would be replayed as an answer.
    if zlib.crc32(str(text).encode()) != checksum:
        raise ValueError("a checksum does not match")
    return json.loads(text)

"""The lock that says a process is writing to a run, a batch or a conversation."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from flowc_runtime.durable.store.errors import RunBusy, explained
from flowc_runtime.durable.store.sqlite import connect

LOCK = "lock"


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

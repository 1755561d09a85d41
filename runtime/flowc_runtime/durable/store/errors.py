"""What can go wrong with the store, in words that say what to do."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowc_runtime.core.errors import FlowError


class StoreError(FlowError):
    """The store cannot be read or written, or does not hold what was asked for."""


class RunNotFound(StoreError):
    """There is no run, or no conversation, of that id."""


class EmptyRecord(StoreError):
    """A run's folder holds nothing yet, as when its process died in making it."""


class NothingWritten(ValueError):
    """`explained` turns it into an `EmptyRecord`."""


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
        kind = EmptyRecord if isinstance(error, NothingWritten) else StoreError
        raise kind(message) from None

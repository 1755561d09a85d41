"""What the SQLite files of runs, batches and conversations share."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

from flowc_runtime.durable.store.errors import StoreError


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


def format_version(sql: sqlite3.Connection, newest: int, name: str) -> int:
    """0 for a file with nothing in it yet. One that a later flowc wrote is refused."""
    found: int = sql.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise StoreError(
            f"{name} has format {found}, and this flowc reads formats up to {newest}; "
            "use the flowc that wrote it"
        )
    return found


def checked_files(rows: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """Each row is a file's SHA-256 and its bytes."""
    files = dict(rows)
    if any(sha256(data).hexdigest() != name for name, data in files.items()):
        raise ValueError("a file's checksum does not match")
    return files

"""Writes a recorded file to a folder, whatever name a function or a client gave it."""

from __future__ import annotations

import re
from pathlib import Path

from flowc_runtime.definitions.files import File

_LONGEST_NAME = 60


def export(file: File, folder: Path) -> Path:
    """It replaces nothing: where its name is another file's, it gets a folder of its own."""
    name = (
        re.sub(r"[^\w .,()+@=-]", "_", file.name)[-_LONGEST_NAME:].strip(". ") or "file"
    )
    path = folder / name
    if path.exists() and not (path.is_file() and path.read_bytes() == file.data):
        path = folder / file.sha256[:16] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_bytes(file.data)
    return path

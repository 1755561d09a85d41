"""Replaces a file in one step. The runtime has its own, which a build must not import."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(target: Path, *, private: bool = False) -> Iterator[TextIO]:
    """A reader, or another writer, finds the old file or the new one, never a mix."""
    path = target.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The target's own name may be as long as a name can be.
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        # A model's reply may hold half of a surrogate pair, which UTF-8 cannot.
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            if path.exists() and not private:
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(target: Path, text: str, *, private: bool = False) -> None:
    with replacing(target, private=private) as file:
        file.write(text)

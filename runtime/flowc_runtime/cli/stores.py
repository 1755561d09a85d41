"""Which store a command uses."""

from __future__ import annotations

import os
from pathlib import Path

from flowc_runtime.cli.streams import read_env
from flowc_runtime.durable.store import Store


def open_store(folder: str | None) -> Store:
    """`.env` counts for every command, or one would not find what another recorded."""
    named = folder or os.environ.get("FLOWC_STORE") or read_env().get("FLOWC_STORE")
    return Store(os.path.expanduser(named or ".flowc"))


def naming(store: Store) -> list[str]:
    """The option that leads another command, in this folder, to the same store."""
    here, folder = Path.cwd(), store.folder
    if folder == here / ".flowc" and not os.environ.get("FLOWC_STORE"):
        return []
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return ["--store", str(shown)]

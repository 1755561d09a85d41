"""Importing several specs' workflows into one process."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path

from flowc.project.loading import BadUse, Loaded, find_specs, load


def load_together(paths: Iterable[Path]) -> dict[Path, Loaded]:
    """Python has one module of each name, so a spec must not be given another's."""
    workflows = {}
    before = set(sys.modules)
    for path in find_specs(paths):
        folder = str(path.resolve().parent)
        for name in sorted(sys.modules.keys() - before):
            theirs = getattr(sys.modules[name], "__file__", None)
            own = PathFinder.find_spec(name, [folder]) if name.isidentifier() else None
            if theirs and own and own.origin and own.origin != theirs:
                raise BadUse(
                    f"{own.origin} and {theirs} are both the module {name}. "
                    f"Rename one, or give {path} a process of its own."
                )
        workflows[path] = load(path)
    return workflows

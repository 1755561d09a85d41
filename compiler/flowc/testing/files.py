"""Finds test files, and loads each spec apart from the others."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

from flowc.project.companions import companion_of, specs_beside
from flowc.project.loading import (
    BadUse,
    Loaded,
    files_in,
    is_spec_file,
    load,
    read_file,
)

ENDINGS = (".test.yaml", ".test.yml")
_CASES = re.compile(rb"(?im)^[ \t-]*(answers|call|expect)[ \t]*:")


def find_tests(paths: Iterable[Path]) -> list[Path]:
    """Each path is a test file, a spec or a folder."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside = [
                f for f in files_in(path) if f.name.endswith(ENDINGS) and _is_ours(f)
            ]
        else:
            inside = [path if path.name.endswith(ENDINGS) else tests_of(path)]
        if not inside or not inside[0].exists():
            name = "<stem>.test.yaml" if path.is_dir() else inside[0].name
            raise BadUse(
                f"{path} has no tests. Write {name} beside the spec, "
                "or record a run with `flowc test --from-run ID`."
            )
        found += inside
    return list(dict.fromkeys(found))


def tests_of(spec: Path) -> Path:
    return companion_of(spec, ENDINGS)


@contextmanager
def loaded_apart(spec: Path) -> Iterator[Loaded]:
    """Specs in two folders may each have a module of the same name."""
    path = list(sys.path)
    modules = set(sys.modules)
    try:
        yield load(spec)
    finally:
        folders = [folder for folder in sys.path if folder not in path]
        new = sys.modules.keys() - modules
        own = {n for n in new if n.isidentifier() and PathFinder.find_spec(n, folders)}
        for name in new:
            if name.partition(".")[0] in own:
                del sys.modules[name]
        sys.path[:] = path


def _is_ours(tests: Path) -> bool:
    """Other tools have such files too: docker-compose.test.yaml, for one."""
    if any(map(is_spec_file, specs_beside(tests))):
        return True
    return _CASES.search(read_file(tests)) is not None

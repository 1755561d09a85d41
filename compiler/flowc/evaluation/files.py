"""Finds a spec's eval file."""

from __future__ import annotations

from pathlib import Path, PurePath

from flowc.project.companions import companion_of
from flowc.project.loading import is_spec_file

ENDINGS = (".eval.yaml", ".eval.yml")


def has_eval_name(path: PurePath) -> bool:
    return path.name.endswith(ENDINGS)


def is_eval_file(path: Path) -> bool:
    """A spec may have such a name too."""
    return has_eval_name(path) and not (path.exists() and is_spec_file(path))


def eval_file_of(spec: Path) -> Path:
    return companion_of(spec, ENDINGS)

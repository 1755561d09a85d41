"""Pairs a spec with the files that are named after it, such as `<stem>.test.yaml`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from flowc.project.loading import SUFFIXES, BadUse


def companion_of(spec: Path, endings: Sequence[str]) -> Path:
    """The first that exists, or else the one to write."""
    options = [spec.with_name(spec.stem + ending) for ending in endings]
    return next(filter(Path.exists, options), options[0])


def specs_beside(companion: Path) -> list[Path]:
    stem = Path(companion.stem).stem
    options = (companion.with_name(stem + suffix) for suffix in SUFFIXES)
    return list(filter(Path.is_file, options))


def spec_of(companion: Path) -> Path:
    specs = specs_beside(companion)
    if not specs:
        stem = Path(companion.stem).stem
        raise BadUse(
            f"{companion} has no spec: {stem}.yaml or {stem}.json goes beside it."
        )
    if len(specs) > 1:
        raise BadUse(
            f"{companion} may be for {specs[0]} or {specs[1]}. Rename one of them."
        )
    return specs[0]

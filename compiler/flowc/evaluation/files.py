"""Finds a spec's eval file, and an eval file's spec."""

from __future__ import annotations

from pathlib import Path, PurePath

from flowc.project.loading import SUFFIXES, BadUse, is_spec_file

ENDINGS = (".eval.yaml", ".eval.yml")


def has_eval_name(path: PurePath) -> bool:
    return path.name.endswith(ENDINGS)


def is_eval_file(path: Path) -> bool:
    """A spec may have such a name too."""
    return has_eval_name(path) and not (path.exists() and is_spec_file(path))


def eval_file_of(spec: Path) -> Path:
    options = [spec.with_name(spec.stem + ending) for ending in ENDINGS]
    return next(filter(Path.exists, options), options[0])


def specs_beside(eval_file: Path) -> list[Path]:
    stem = Path(eval_file.stem).stem
    return [p for end in SUFFIXES if (p := eval_file.with_name(stem + end)).is_file()]


def spec_of(eval_file: Path) -> Path:
    specs, stem = specs_beside(eval_file), Path(eval_file.stem).stem
    if not specs:
        raise BadUse(
            f"{eval_file} has no spec: {stem}.yaml or {stem}.json goes beside it."
        )
    if specs[1:]:
        raise BadUse(f"{eval_file} may be for {specs[0]} or {specs[1]}. Rename one.")
    return specs[0]

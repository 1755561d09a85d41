"""An eval file that has passed the checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flowc.evaluation.scores import Score
from flowc.ir.spec import Spec
from flowc.ir.steps import Step
from flowc.rows.data_files import DataFile
from flowc.rows.inputs import InputColumns
from flowc.source import Span

BASE = "base"


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    spec: Spec
    model: str | None
    """Replaces every agent's model."""
    scores: Mapping[str, Score]


@dataclass(frozen=True, kw_only=True)
class Plan:
    data: DataFile
    columns: InputColumns
    variants: list[Variant]
    """`base` is first."""
    judges: Mapping[str, Spec]
    """By score, the workflow that is asked its question."""
    definitions: Mapping[str, str]
    """Each score as it is written."""
    require: Mapping[str, float]
    call: frozenset[str]
    call_span: Span
    """Where `call` stands, or would."""
    answers: Mapping[str, str]


def every_step(
    spec: Spec, outer: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Step]]:
    """With those of its sub-workflows, each by its path."""
    for name, step in spec.steps.items():
        yield (*outer, name), step
        if inner := spec.subworkflows.get(name):
            yield from every_step(inner, (*outer, name))


def step_names(path: tuple[str, ...]) -> set[str]:
    """What `call` may say for a step: its name or path, or a sub-workflow around it."""
    return {path[-1], *("/".join(path[:n]) for n in range(1, len(path) + 1))}

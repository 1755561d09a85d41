"""What the names in one template or expression mean, and what it reads."""

from __future__ import annotations

from dataclasses import dataclass, field

from flowc.analysis.resolve.model import Spec, Step
from flowc.ir.expressions import Expr
from flowc.ir.scalars import STRING
from flowc.ir.types import Type
from flowc.source import Span
from flowc.syntax import Node


@dataclass(frozen=True)
class Read:
    """A use of a step, which the paths through the graph must allow."""

    step: Step
    span: Span
    guarded: bool
    """It may be undefined here."""
    of_value: bool = True
    """False for `visits.Step`."""


@dataclass
class Scope:
    spec: Spec
    has_task: bool = True
    has_steps: bool = True
    previous: Expr | None = None
    previous_may_fail: Step | None = None
    """With several possible steps before, one whose value may be undefined."""
    item: Type | None = None
    reads: list[Read] = field(default_factory=list)

    def names(self) -> dict[str, Expr]:
        """The names that are not steps."""
        found = {"inputs": Expr("inputs", self.spec.inputs)}
        if self.has_task:
            found["task"] = Expr("task", STRING)
        if self.previous:
            found["previous"] = self.previous
        if self.item:
            found["item"] = Expr("item", self.item)
        return found

    @property
    def steps(self) -> dict[str, Step]:
        return self.spec.steps if self.has_steps else {}


@dataclass(frozen=True)
class Site:
    """A template or expression in the file, for the language server."""

    node: Node
    scope: Scope
    bare: bool


def value_of(step: Step) -> Expr:
    return (
        Expr("task", STRING)
        if step.kind == "start"
        else Expr("step", step.type, value=step)
    )

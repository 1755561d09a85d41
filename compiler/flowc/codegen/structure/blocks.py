"""Control flow in the shapes that Python has."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowc.analysis.resolve.model import Choice, Step
from flowc.ir.expressions import Expr


@dataclass
class Do:
    step: Step


@dataclass
class Arm:
    condition: Expr | None
    """None where nothing else is left, or a selection function decides."""
    targets: list[Step]
    body: list[Block] = field(default_factory=list)


@dataclass
class Branch:
    """Exactly one arm is taken: the last, if no other is."""

    source: Step
    arms: list[Arm]
    selection: Choice | None = None


@dataclass
class Loop:
    body: list[Block]


@dataclass(eq=False)
class ParallelBranch:
    guard: Expr | None
    steps: list[Step]
    body: list[Block]


@dataclass
class Parallel:
    branches: list[ParallelBranch]
    direct: Expr | None
    """When an edge leads from the fork straight to the join."""


@dataclass
class Jump:
    kind: Literal["break", "continue", "return"]
    source: Step | None = None
    """The step that ran last, where only one can have."""


@dataclass
class Lead:
    """For the graph executor: names the steps that come next."""

    targets: list[Step]
    is_all: bool


Block: TypeAlias = Do | Branch | Loop | Parallel | Jump | Lead

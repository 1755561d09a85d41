"""Control flow in the shapes that Python has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, assert_never

from flowc.ir.expressions import Expr
from flowc.ir.graph import Choice
from flowc.ir.step_ref import StepRef


@dataclass(eq=False)
class Do:
    step: StepRef


@dataclass(eq=False)
class Arm:
    condition: Expr | None
    """None where nothing else is left, or a selection function decides."""
    targets: list[StepRef]
    body: list[Block] = field(default_factory=list)


@dataclass(eq=False)
class Branch:
    """Exactly one arm is taken: the last, if no other is."""

    source: StepRef
    arms: list[Arm]
    choice: Choice | None = None
    """If its selection decides, and not the arms' conditions."""


@dataclass(eq=False)
class Loop:
    body: list[Block]


@dataclass(eq=False)
class ParallelBranch:
    guard: Expr | None
    steps: list[StepRef]
    body: list[Block]


@dataclass(eq=False)
class Parallel:
    branches: list[ParallelBranch]
    direct: Expr | None
    """When an edge leads from the fork straight to the join."""


@dataclass(eq=False)
class Jump:
    kind: Literal["break", "continue", "return"]
    source: StepRef | None = None
    """The step that ran last, where only one can have."""


@dataclass(eq=False)
class Lead:
    """For the graph executor: names the steps that come next."""

    targets: list[StepRef]
    is_all: bool


Block: TypeAlias = Do | Branch | Loop | Parallel | Jump | Lead


def steps_in(blocks: Sequence[Block]) -> Iterator[StepRef]:
    for block in blocks:
        match block:
            case Do(step):
                yield step
            case Branch(arms=arms):
                yield from steps_in([inner for arm in arms for inner in arm.body])
            case Loop(body):
                yield from steps_in(body)
            case Parallel(branches):
                yield from (step for branch in branches for step in branch.steps)
            case Jump() | Lead():
                pass
            case _:
                assert_never(block)

"""Control flow in the shapes that Python has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, assert_never

from flowc.ir.expressions import Expr
from flowc.ir.graph import Choice
from flowc.ir.step_ref import StepRef


class DoesNotNest(Exception):
    pass


@dataclass(eq=False)
class Do:
    step: StepRef


@dataclass(eq=False)
class Finish:
    """A `return` or `fail` step. Nothing follows it."""

    step: StepRef


@dataclass(eq=False)
class Attempt:
    """A step with `onError`, and what follows each of its outcomes."""

    do: Do
    on_error: list[Block]
    on_success: list[Block]


class Unreachable:
    """After steps that run side by side, of which one always ends the run."""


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


@dataclass(eq=False)
class Goto:
    """Names the next case of a state machine. Nothing follows it in its own."""

    target: StepRef


@dataclass(eq=False)
class StateMachine:
    opening: list[Block]
    """Runs once, and chooses the first case."""
    cases: dict[StepRef, list[Block]]
    """By the step that each starts with."""


Block: TypeAlias = (
    Do
    | Finish
    | Attempt
    | Unreachable
    | Branch
    | Loop
    | Parallel
    | Jump
    | Lead
    | Goto
    | StateMachine
)


def walk(blocks: Iterable[Block], into_parallel: bool = True) -> Iterator[Block]:
    """Each block, followed by those inside it."""
    for block in blocks:
        yield block
        inner: list[list[Block]]
        match block:
            case Branch(arms=arms):
                inner = [arm.body for arm in arms]
            case Attempt(do, on_error, on_success):
                inner = [[do], on_error, on_success]
            case Loop(body):
                inner = [body]
            case Parallel(branches):
                inner = [branch.body for branch in branches if into_parallel]
            case StateMachine(opening, cases):
                inner = [opening, *cases.values()]
            case Do() | Finish() | Unreachable() | Jump() | Lead() | Goto():
                inner = []
            case _:
                assert_never(block)
        for body in inner:
            yield from walk(body, into_parallel)


def steps_in(blocks: Iterable[Block]) -> Iterator[StepRef]:
    return (block.step for block in walk(blocks) if isinstance(block, Do))

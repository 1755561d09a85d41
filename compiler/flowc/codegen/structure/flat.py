"""For the graph executor: each step by itself, followed by where it leads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from flowc.codegen.structure.arms import branch_of, guard_of
from flowc.codegen.structure.blocks import Arm, Attempt, Block, Branch, Do, Finish, Lead
from flowc.ir.graph import Graph
from flowc.ir.step_ref import StepRef


class FlatStep(NamedTuple):
    always: list[StepRef]
    """The steps that it always leads to."""
    blocks: list[Block]
    """Its call, and then those that decide where it leads."""


def flatten(step: StepRef, graph: Graph) -> FlatStep:
    if step.ends:
        return FlatStep([], [Finish(step)])
    exits, end = graph.exits[step], graph.topology.end
    guards = {
        e.target: guard_of([e.target], exits)
        for e in exits.edges
        if e.target is not end
    }
    always = [target for target, guard in guards.items() if guard is None]
    branches = [
        Branch(step, [Arm(guard, [target]), Arm(None, [end])])
        for target, guard in guards.items()
        if guard
    ]
    branches += (branch_of(choice, exits, graph.bdd) for choice in exits.choices)
    is_all = len(branches) == 1 and not always
    for arm in (arm for branch in branches for arm in branch.arms):
        targets = [target for target in arm.targets if target is not end]
        arm.body = [Lead(targets, is_all)] if targets or is_all else []
    onward: Sequence[Block] = branches or [Lead(always, is_all=True)]
    first: Block = Do(step)
    if handler := exits.on_error:
        on_error = Lead([] if handler is end else [handler], is_all=True)
        first = Attempt(Do(step), [on_error], [])
    return FlatStep(always, [first, *onward])

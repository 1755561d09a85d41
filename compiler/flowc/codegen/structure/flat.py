"""For the graph executor: each step by itself, followed by where it leads."""

from __future__ import annotations

from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.model import Step
from flowc.codegen.structure.arms import branch_of, guard_of
from flowc.codegen.structure.blocks import Arm, Block, Branch, Lead


def onward(step: Step, paths: Paths) -> tuple[list[Step], list[Block]]:
    """The steps that it always leads to, and the blocks that decide on the others."""
    exits, end = paths.exits[step], paths.topology.end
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
    branches += (branch_of(choice, exits, paths.bdd) for choice in exits.choices)
    is_all = len(branches) == 1 and not always
    for arm in (arm for branch in branches for arm in branch.arms):
        targets = [target for target in arm.targets if target is not end]
        arm.body = [Lead(targets, is_all)] if targets or is_all else []
    return always, [*branches]

"""One step's ways out, as the arms of a branch."""

from __future__ import annotations

from flowc.analysis.graph.exits import Exits
from flowc.analysis.resolve.model import Choice, Step
from flowc.codegen.structure.blocks import Arm, Branch
from flowc.ir.bdd import Bdd
from flowc.ir.expressions import PARTIAL, Expr, any_of

_ORDER_MATTERS = {"defined", *PARTIAL}


def branch_of(choice: Choice, exits: Exits, bdd: Bdd) -> Branch:
    """Routes to one step become one arm, where that cannot change which is taken."""
    if choice.by != "routes":
        return Branch(exits.step, [Arm(None, [e.target]) for e in choice.edges], choice)
    conditions = [exits.when.get(edge) for edge in choice.edges]
    movable = not any(e.op in _ORDER_MATTERS for c in conditions if c for e in c.walk())
    arms: list[Arm] = []
    for edge, condition in zip(choice.edges, conditions):
        arm = Arm(condition, [edge.target])
        twins = [n for n, other in enumerate(arms) if other.targets == arm.targets]
        if twins and (earlier := arms[twins[-1]].condition):
            between = [
                other.condition for other in arms[twins[-1] + 1 :] if other.condition
            ]
            holds = exits.guards.holds
            if not between or (
                movable
                and not bdd.overlap(holds(earlier), bdd.any(map(holds, between)))
            ):
                del arms[twins[-1]]
                arm.condition = condition and any_of([earlier, condition])
        arms.append(arm)
    return Branch(exits.step, arms)


def guard_of(targets: list[Step], exits: Exits) -> Expr | None:
    """When an edge to any of the targets is taken; None for always."""
    positions = sorted(n for target in targets for n in exits.edges_to.get(target, ()))
    guards = [exits.when.get(exits.edges[n]) for n in positions]
    return (
        any_of([g for g in dict.fromkeys(guards) if g])
        if guards and all(guards)
        else None
    )


def exclusive_groups(targets: list[Step], exits: Exits, bdd: Bdd) -> list[list[Step]]:
    """Parts the targets so that two of different groups are never both led to."""
    groups: list[tuple[int, list[Step]]] = []
    for target in targets:
        taken = exits.leads[target]
        touched = [group for group in groups if bdd.overlap(group[0], taken)]
        joined = touched[0][1] if touched else []
        joined += [*(step for _, steps in touched[1:] for step in steps), target]
        groups = [group for group in groups if not bdd.overlap(group[0], taken)]
        groups.append((bdd.any([taken, *(when for when, _ in touched)]), joined))
    return [steps for _, steps in groups]

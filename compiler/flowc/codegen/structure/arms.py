"""One step's ways out, as the arms of a branch."""

from __future__ import annotations

from flowc.codegen.structure.blocks import Arm, Branch
from flowc.ir.bdd import TRUE, Bdd
from flowc.ir.expressions import Expr, IsDefined, Logical
from flowc.ir.graph import Choice, Exits
from flowc.ir.operations import any_of, can_raise, negation
from flowc.ir.scalars import BOOLEAN
from flowc.ir.step_ref import StepRef


def branch_of(choice: Choice, exits: Exits, bdd: Bdd) -> Branch:
    """Routes to one step become one arm, where that cannot change which is taken."""
    if choice.selection:
        return Branch(exits.step, [Arm(None, [e.target]) for e in choice.edges], choice)
    movable = not any(e.when and _order_matters(e.when.expr) for e in choice.edges)
    arms: dict[Arm, int] = {}
    for edge in choice.edges:
        arm = Arm(edge.when.expr if edge.when else None, [edge.target])
        holds = exits.holds.get(edge, TRUE)
        before = list(arms)
        twins = [n for n, other in enumerate(before) if other.targets == arm.targets]
        if twins and (earlier := (twin := before[twins[-1]]).condition):
            between = [arms[one] for one in before[twins[-1] + 1 :] if one.condition]
            if not between or (
                movable and not bdd.overlap(arms[twin], bdd.any(between))
            ):
                holds = bdd.any([arms.pop(twin), holds])
                arm.condition = arm.condition and any_of([earlier, arm.condition])
        arms[arm] = holds
    return Branch(exits.step, list(arms))


def join_across_empty(arms: list[Arm]) -> None:
    """`if a: break; elif b: pass; else: break` is `if a or not b: break`."""
    last = len(arms) - (1 if arms[-1].body else 2)
    if last < 2:
        return
    first, empty, second = arms[last - 2 : last + 1]
    if empty.body or first.targets != second.targets:
        return
    assert first.condition and empty.condition
    reached = negation(empty.condition)
    if second is not arms[-1]:
        assert second.condition
        reached = Logical("and", (reached, second.condition), BOOLEAN)
    first.condition = any_of([first.condition, reached])
    empty.condition = None
    del arms[last:]
    join_across_empty(arms)


def _order_matters(condition: Expr) -> bool:
    guards = any(isinstance(part, IsDefined) for part in condition.walk())
    return guards or can_raise(condition)


def guard_of(targets: list[StepRef], exits: Exits) -> Expr | None:
    """When an edge to any of the targets is taken; None for always."""
    positions = sorted(n for target in targets for n in exits.edges_to.get(target, ()))
    guards = [when.expr if (when := exits.edges[n].when) else None for n in positions]
    return (
        any_of([g for g in dict.fromkeys(guards) if g])
        if guards and all(guards)
        else None
    )


def exclusive_groups(
    targets: list[StepRef], exits: Exits, bdd: Bdd
) -> list[list[StepRef]]:
    """Parts the targets so that two of different groups are never both led to."""
    groups: list[tuple[int, list[StepRef]]] = []
    for target in targets:
        taken = exits.leads[target]
        touched = [group for group in groups if bdd.overlap(group[0], taken)]
        joined = touched[0][1] if touched else []
        joined += [*(step for _, steps in touched[1:] for step in steps), target]
        groups = [group for group in groups if not bdd.overlap(group[0], taken)]
        groups.append((bdd.any([taken, *(when for when, _ in touched)]), joined))
    return [steps for _, steps in groups]

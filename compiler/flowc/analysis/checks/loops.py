"""Every cycle has a way out, and a new pass never starts while the last still runs."""

from __future__ import annotations

from flowc.analysis.graph.paths import Paths
from flowc.diagnostics import Problems, listed
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Cycle


def check_loops(paths: Paths, problems: Problems) -> bool:
    """Whether all are sound."""
    count = len(problems)
    reported = set[StepRef]()
    for cycle in paths.topology.cycles:
        if not cycle.members & reported:
            before = len(problems)
            _check_cycle(cycle, paths, problems)
            reported |= cycle.members if len(problems) > before else set()
    return len(problems) == count


def _check_cycle(cycle: Cycle, paths: Paths, problems: Problems) -> None:
    topology, bdd = paths.topology, paths.bdd
    inside = topology.in_order(cycle.members)
    names = listed(step.name for step in inside)
    ways_out = [
        (s, t) for s in inside for t in topology.targets[s] if t not in cycle.members
    ]
    if not ways_out:
        source, target = cycle.back[-1]
        hint = "Add a route that leaves it, such as `{when: …, to: $end}`."
        problems.error(
            paths.exits[source].span_to(target),
            "endless-cycle",
            f"the cycle of {names} has no way out",
            hint,
        )
        return
    if cycle.is_irreducible and (
        both := bdd.first_overlap([paths.taken[arc] for arc in paths.ways_in(cycle)])
    ):
        source, target = paths.ways_in(cycle)[both[1]]
        message = (
            f"parallel branches enter the cycle of {names}, which has several entries"
        )
        problems.error(
            paths.exits[source].span_to(target),
            "parallel-in-loop",
            message,
            "Join the branches before the cycle.",
        )
        return
    for source, target in (*cycle.back, *ways_out):
        if rival := _rival(source, target, cycle, inside, paths):
            way = "back to" if target in cycle.members else "out to"
            message = f"`{source.name}` can lead {way} `{target.name}` while `{rival.name}` runs in parallel"
            hint = "Join a loop's parallel branches before a way back or out, or make the edges exclude each other."
            problems.error(
                paths.exits[source].span_to(target), "parallel-in-loop", message, hint
            )
            return


def _rival(
    source: StepRef, target: StepRef, cycle: Cycle, inside: list[StepRef], paths: Paths
) -> StepRef | None:
    """A step that may be under way when this way back or out is taken."""
    bdd, taken = paths.bdd, paths.taken[source, target]
    for other in paths.topology.targets[source]:
        both_leave = not {target, other} & cycle.members
        if (
            other is not target
            and not both_leave
            and bdd.overlap(taken, paths.taken[source, other])
        ):
            return other
    for other in inside:
        done = other is source or paths.topology.waits_for(source, other)
        if not done and bdd.overlap(taken, paths.runs[other]):
            return other
    return None

"""Warns where a step that a loop's pass skips would be read with its older value."""

from __future__ import annotations

from flowc.analysis.expressions.scope import Read
from flowc.analysis.graph.paths import Paths
from flowc.diagnostics import Problems
from flowc.ir.operations import negation
from flowc.ir.step_ref import StepRef


def check_stale_reads(
    reads: list[Read], at: StepRef, paths: Paths, problems: Problems
) -> None:
    if at not in paths.topology.innermost:
        return
    for read in reads:
        if read.of_value and read.guarded and _may_be_stale(read, at, paths):
            name = read.step.name
            message = (
                f"in a pass that skips `{name}`, this gives an earlier pass's value"
            )
            hint = (
                f"Read it inside an `if` with the condition that leads to `{name}`, "
                "or through `previous`, which holds only this pass's values."
            )
            problems.warning(read.span, "stale-read", message, hint)


def _may_be_stale(read: Read, at: StepRef, paths: Paths) -> bool:
    """A step that cannot come first in the pass is read for its last value, on purpose."""
    step, topology, bdd = read.step, paths.topology, paths.bdd
    if step not in paths.runs or not topology.waits_for(at, step):
        return False
    runs = paths.runs[step]
    shared = [cycle for cycle in topology.around(step) if at in cycle.members]
    return (
        bool(shared)
        and not shared[0].is_irreducible
        and not paths.whenever(at, bdd.any([runs, -_assumed(read, paths)]))
        and bdd.overlap(runs, paths.runs[at])
        and any(bdd.overlap(runs, paths.repeats(cycle)) for cycle in shared)
    )


def _assumed(read: Read, paths: Paths) -> int:
    """What the conditions around the read say of the edges that lead to its step."""
    known, step = [], read.step
    while read.assumed and (sources := paths.topology.forward_sources(step)):
        conditional = [paths.exits[s] for s in sources if paths.exits[s].holds]
        for exits in conditional:
            for edge, holds in exits.holds.items():
                if (when := exits.when[edge].expr) in read.assumed:
                    known.append(holds)
                elif negation(when) in read.assumed:
                    known.append(-holds)
        if conditional or sources[1:]:
            break
        step = sources[0]
    return paths.bdd.all(known)

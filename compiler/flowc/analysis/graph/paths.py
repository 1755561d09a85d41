"""Which steps run on which paths.

`runs[step]` is the condition under which the step runs in a pass, over the outcomes
of all conditions before it. The conditions of different steps count as unrelated.
"""

from __future__ import annotations

from functools import cached_property

from flowc.analysis.graph.exits import ExitConditions
from flowc.ir.bdd import FALSE, Bdd
from flowc.ir.expressions import Attribute, Expr, StepError, StepValue, Vars, Visits
from flowc.ir.operations import proved, value_of
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Arc, Cycle, Topology


class Paths:
    def __init__(
        self, topology: Topology, exits: dict[StepRef, ExitConditions], bdd: Bdd
    ) -> None:
        self.topology = topology
        self.exits = exits
        self.bdd = bdd
        self.runs: dict[StepRef, int] = {}
        self.taken: dict[Arc, int] = {}
        self._last_passes: dict[Cycle | None, int] = {}
        self._repeats: dict[Cycle, int] = {}
        for step in topology.order:
            cycle = topology.innermost.get(step)
            if step is topology.start:
                self.runs[step] = bdd.all([])
            elif not (cycle and cycle.is_irreducible):
                self.runs[step] = bdd.any(
                    self.taken[s, step] for s in topology.forward_sources(step)
                )
            elif step not in self.runs:
                # A pass through an irreducible loop is any one of its steps.
                entered = bdd.any(self.taken[arc] for arc in self.ways_in(cycle))
                inside = topology.in_order(cycle.members)
                for member, case in zip(inside, bdd.one_of(len(inside))):
                    self.runs[member] = bdd.both(entered, case)
            if step is topology.end:
                self._leave_out_early_ends()
            for target in topology.targets[step]:
                self.taken[step, target] = bdd.both(
                    self.runs[step], exits[step].leads[target]
                )

    def _leave_out_early_ends(self) -> None:
        bdd, end = self.bdd, self.topology.end
        early = bdd.any(runs for step, runs in self.runs.items() if step.ends)
        # An end that is never reached is still written, so it keeps its paths.
        if (reached := bdd.both(self.runs[end], -early)) != FALSE:
            self.runs[end] = reached

    def ways_in(self, cycle: Cycle) -> list[Arc]:
        return [
            (s, entry)
            for entry in cycle.entries
            for s in self.topology.forward_sources(entry)
        ]

    def repeats(self, cycle: Cycle) -> int:
        """When a pass is followed by another."""
        if cycle not in self._repeats:
            self._repeats[cycle] = self.bdd.any(self.taken[arc] for arc in cycle.back)
        return self._repeats[cycle]

    def joined_together(self, step: StepRef) -> tuple[StepRef, StepRef] | None:
        """Two steps that can both lead to this one in a pass."""
        sources = self.topology.forward_sources(step)
        ways = [self.taken[source, step] for source in sources]
        if step.is_end:
            ways = [self.bdd.both(way, self.runs[step]) for way in ways]
        pair = self.bdd.first_overlap(ways)
        return (sources[pair[0]], sources[pair[1]]) if pair else None

    def surely_leads(self, source: StepRef, step: StepRef) -> bool:
        repeats = step in self.topology.heads
        return not repeats and self.whenever(step, self.taken[source, step])

    def whenever(self, step: StepRef, condition: int) -> bool:
        """Whether the condition holds on every path to the step."""
        runs = self.runs[step]
        if self.bdd.implies(runs, condition):
            return True
        return self.bdd.implies(
            self.bdd.both(runs, self._in_last_passes(step)), condition
        )

    def surely_before(self, earlier: StepRef, step: StepRef) -> bool:
        if earlier is step:
            return False
        if self.topology.waits_for(step, earlier) and self.whenever(
            step, self.runs[earlier]
        ):
            return True
        return self._dominates(earlier, step)

    def may_overlap(self, one: StepRef, other: StepRef) -> bool:
        topology = self.topology
        if (
            one is other
            or topology.waits_for(one, other)
            or topology.waits_for(other, one)
        ):
            return False
        return self.bdd.overlap(self.runs[one], self.runs[other])

    def may_precede(self, earlier: StepRef, step: StepRef) -> bool:
        topology = self.topology
        if topology.share_a_cycle(earlier, step):
            return True
        return topology.waits_for(step, earlier) and (
            earlier in topology.innermost
            or self.bdd.overlap(self.runs[earlier], self.runs[step])
        )

    @cached_property
    def shown_defined(self) -> dict[StepRef, frozenset[Expr]]:
        """The values that an `is defined` on every way here has found to be defined."""
        topology = self.topology
        shown = {topology.start: frozenset[Expr]()}
        for step in topology.order[1:]:
            cycle = topology.innermost.get(step)
            arcs = [(source, step) for source in topology.forward_sources(step)]
            ways = [
                unchanged(shown[source], {source}) | self.shown_on(source, target)
                for source, target in (
                    self.ways_in(cycle) if cycle and cycle.is_irreducible else arcs
                )
            ]
            shown[step] = common_facts(ways)
            if cycle and (cycle.is_irreducible or step in cycle.entries):
                shown[step] = unchanged(shown[step], cycle.members)
        return shown

    def shown_on(self, source: StepRef, target: StepRef) -> frozenset[Expr]:
        exits = self.exits[source]
        if exits.is_guessed:
            ways = [facts for to, facts in exits.shown_by_edges() if to is target]
            return common_facts(ways)

        def shown(test: Expr) -> bool:
            return self.bdd.implies(exits.leads[target], exits.guards.holds(test))

        found = {
            v for test in exits.defined_tests if shown(test) for v in proved(test, True)
        }
        if source.has_error_route or (source.may_fail and exits.defined_tests):
            if self.bdd.implies(exits.leads[target], exits.failed):
                found.add(StepError(source))
            elif self.has_succeeded_on(source, target) and not source.may_be_null:
                found.add(value_of(source))
        return frozenset(found)

    def has_succeeded_on(self, source: StepRef, target: StepRef) -> bool:
        exits = self.exits[source]
        return not self.bdd.overlap(exits.leads[target], exits.failed)

    def may_lack_value(self, source: StepRef, target: StepRef) -> bool:
        """Whether the source may be undefined when it leads to the target."""
        is_unsure = source.may_be_undefined or source.has_error_route
        return is_unsure and value_of(source) not in self.shown_on(source, target)

    def _in_last_passes(self, step: StepRef) -> int:
        """Each loop that the step is outside of has ended by the time that it runs."""
        own = self.topology.innermost.get(step)
        if own not in self._last_passes:
            others = (c for c in self.topology.cycles if step not in c.members)
            self._last_passes[own] = self.bdd.all(
                -self.taken[arc] for c in others for arc in c.back
            )
        return self._last_passes[own]

    def _dominates(self, earlier: StepRef, step: StepRef) -> bool:
        """Within an irreducible loop, whose passes the conditions do not relate to each other."""
        if not any(cycle.is_irreducible for cycle in self.topology.around(earlier)):
            return False
        seen, waiting = {earlier}, [self.topology.start]
        while waiting:
            if (reached := waiting.pop()) not in seen:
                seen.add(reached)
                waiting += self.topology.targets[reached]
        return step not in seen


def common_facts(ways: list[frozenset[Expr]]) -> frozenset[Expr]:
    return frozenset.intersection(*ways) if ways else frozenset()


def unchanged(values: frozenset[Expr], run_again: set[StepRef]) -> frozenset[Expr]:
    def changes(part: Expr) -> bool:
        if isinstance(part, Attribute) and isinstance(part.owner, Vars):
            return any(part.name in step.changes for step in run_again)
        return (
            isinstance(part, StepValue | StepError | Visits) and part.step in run_again
        )

    return frozenset(v for v in values if not any(map(changes, v.walk())))

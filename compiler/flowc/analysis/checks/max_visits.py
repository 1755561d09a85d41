"""Every loop can be left before one of its steps reaches `maxVisits`."""

from __future__ import annotations

from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems, listed
from flowc.ir.bdd import FALSE
from flowc.ir.expressions import Visits
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Cycle
from flowc.syntax.schema import root_schema

Bound = tuple[int, StepRef]
"""A number of visits, and the step whose `maxVisits` sets it."""


def check_max_visits(spec: SpecDecl, paths: Paths, problems: Problems) -> None:
    default = root_schema().schema["$defs"]["maxVisits"]["default"]
    allowed = {
        step.ref: node.plain() if (node := step.settings.get("maxVisits")) else default
        for step in spec.steps.values()
    }
    for cycle in paths.topology.cycles:
        _Loop(cycle, paths, allowed).check(problems)


class _Loop:
    def __init__(self, cycle: Cycle, paths: Paths, allowed: dict[StepRef, int]) -> None:
        self._cycle = cycle
        self._paths = paths
        self._allowed = allowed
        self._inside = paths.topology.in_order(cycle.members)

    def check(self, problems: Problems) -> None:
        paths, bdd, members = self._paths, self._paths.bdd, self._cycle.members
        tests = [
            (paths.exits[step].guards, when, part)
            for step in self._inside
            for when in paths.exits[step].when.values()
            for part in when.expr.walk()
            if isinstance(part, Visits)
        ]
        if not tests:
            return
        every_pass = self._in_every_pass()
        blamed = None
        for source in self._inside:
            for target in paths.topology.targets[source]:
                if target in members:
                    continue
                taken = possible = paths.taken[source, target]
                for guards, when, visits in tests:
                    most, limiting = self._most(visits.step, taken, every_pass)
                    before = possible
                    possible = bdd.both(possible, guards.at_most(visits, most))
                    if possible == FALSE and before != FALSE:
                        blamed = when.span, limiting
                if possible != FALSE:
                    return
        if blamed:
            span, limiting = blamed
            names = listed(step.name for step in self._inside)
            message = (
                f"`{limiting.name}` reaches its `maxVisits` of "
                f"{self._allowed[limiting]} before the cycle of {names} can be left"
            )
            hint = "Leave after fewer visits, or raise `maxVisits` for each step of the loop."
            problems.error(span, "exit-past-max-visits", message, hint)

    def _in_every_pass(self) -> list[StepRef]:
        """Of the steps that run before each repeat, those with the least `maxVisits`."""
        paths = self._paths
        if self._cycle.is_irreducible:
            return []
        repeats = paths.repeats(self._cycle)
        steps = [s for s in self._inside if paths.bdd.implies(repeats, paths.runs[s])]
        least = min(map(self._allowed.__getitem__, steps), default=0)
        return [step for step in steps if self._allowed[step] == least]

    def _most(self, step: StepRef, way_out: int, every_pass: list[StepRef]) -> Bound:
        """The most visits that the step can have had when the loop is left this way."""
        paths, bdd = self._paths, self._paths.bdd
        own = self._allowed[step], step
        if not every_pass or paths.topology.innermost.get(step) is not self._cycle:
            return own
        in_last = next(
            (s for s in every_pass if bdd.implies(way_out, paths.runs[s])), None
        )
        limiting = in_last or every_pass[0]
        repeats = self._allowed[limiting] - bool(in_last)
        most = repeats + bdd.overlap(way_out, paths.runs[step])
        return (most, limiting) if most < own[0] else own

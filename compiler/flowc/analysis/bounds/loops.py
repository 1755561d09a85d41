"""How often a graph's loops can repeat, by `maxVisits` and by tests of `visits`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from flowc.analysis.bounds import defaults
from flowc.analysis.expressions.operators import COMPARE
from flowc.ir.bdd import FALSE, TRUE
from flowc.ir.expressions import Const, Expr, Logical, Not, Visits
from flowc.ir.graph import Graph
from flowc.ir.operations import constants_tested
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Cycle


class Loops:
    def __init__(self, spec: Spec, graph: Graph) -> None:
        self._graph = graph
        self._bdd = graph.bdd
        self._topology = graph.topology
        self._allowed = {
            step.ref: step.limits.max_visits or defaults.MAX_VISITS
            for step in spec.steps.values()
        }
        self._repeats: dict[Cycle, int] = {}

    def repeating(self, cycle: Cycle) -> int:
        """When a pass is followed by another."""
        return self._bdd.any(self._graph.taken[arc] for arc in cycle.back)

    def visits(self, step: StepRef) -> int:
        """The most, in a whole run."""
        if (cycle := self._topology.innermost.get(step)) is None:
            return 1
        if cycle.is_irreducible:
            return self._allowed[step]
        is_in_last = self._bdd.overlap(self._graph.runs[step], -self.repeating(cycle))
        passes = self.most_repeats(cycle)
        if is_in_last:
            passes += self._entries(cycle)
        return min(self._allowed[step], passes)

    def most_repeats(self, cycle: Cycle) -> int:
        """Of a loop with one entry, in a whole run."""
        if cycle not in self._repeats:
            by_arc = (self._most(cycle, self._graph.taken[arc]) for arc in cycle.back)
            self._repeats[cycle] = min(
                self._allowed[cycle.entries[0]] - 1,
                sum(by_arc),
                self._most(cycle, self.repeating(cycle), is_every_repeat=True),
            )
        return self._repeats[cycle]

    def fewest_repeats(self, cycle: Cycle) -> int:
        """Of a loop that lies in no other."""
        head = cycle.entries[0]
        leaving = -self.repeating(cycle)
        in_each = self._running_whenever(cycle, TRUE)
        for number in [1, *self._numbers_tested(cycle)] if not cycle.outer else ():
            if all(self._can(cycle, leaving, s, number, True) for s in in_each):
                return min(number, self._allowed[head]) - 1
        return 0

    def _entries(self, cycle: Cycle) -> int:
        if (outer := cycle.outer) is None:
            return 1
        if outer.is_irreducible:
            return self._allowed[cycle.entries[0]]
        return self.most_repeats(outer) + self._entries(outer)

    def _most(self, cycle: Cycle, taken: int, is_every_repeat: bool = False) -> int:
        """The most passes in which the condition can hold."""
        most = self._allowed[cycle.entries[0]]
        for step in self._running_whenever(cycle, taken):
            most = min(most, self._allowed[step])
            # Only then is the step's count that of the passes, so that `==` cannot miss.
            is_exact = is_every_repeat and cycle.outer is None
            is_exact &= self._topology.innermost[step] is cycle
            for number in self._numbers_tested(cycle):
                if not self._can(cycle, taken, step, number, is_exact):
                    most = min(most, number - 1)
                    break
        return most

    def _running_whenever(self, cycle: Cycle, condition: int) -> list[StepRef]:
        runs, bdd = self._graph.runs, self._bdd
        entered = bdd.both(runs[cycle.entries[0]], condition)
        inside = self._topology.innermost
        return [
            step
            for step in cycle.members
            if inside[step] is cycle and bdd.implies(entered, runs[step])
        ]

    def _tests(self, cycle: Cycle) -> Iterator[tuple[StepRef, Expr, int]]:
        """Each `when` of the loop's own steps, with where it stands and when it holds."""
        for source in cycle.members:
            if self._topology.innermost[source] is cycle:
                for edge, holds in self._graph.exits[source].holds.items():
                    if edge.when:
                        yield source, edge.when.expr, holds

    def _numbers_tested(self, cycle: Cycle) -> list[int]:
        return sorted(
            {
                max(1, math.floor(number) + offset)
                for _, when, _ in self._tests(cycle)
                for part in when.walk()
                if (tested := constants_tested(part)) and isinstance(tested[0], Visits)
                for number in tested[2]
                for offset in (0, 1, 2)
            }
        )

    def _can(
        self, cycle: Cycle, condition: int, step: StepRef, number: int, is_exact: bool
    ) -> bool:
        """Whether it can hold in the pass of the step's visit of this number, or later."""
        bdd, topology = self._bdd, self._topology
        condition = bdd.both(condition, self._graph.runs[cycle.entries[0]])
        for source, when, holds in self._tests(cycle):
            has_run = source is step or topology.waits_for(source, step)
            is_sure = is_exact and (has_run or topology.waits_for(step, source))
            seen = number - (not has_run)
            known = _value(when, step, seen, seen if is_sure else math.inf)
            if known is not None:
                condition = bdd.both(condition, holds if known else -holds)
        return condition != FALSE


def _value(test: Expr, step: StepRef, low: int, high: float) -> bool | None:
    """What the test gives for every count of visits in the range, if that is the same."""
    if (tested := constants_tested(test)) and tested[0] == Visits(step):
        _, op, numbers = tested
        counts = [low, high, *(n for n in numbers if low <= n <= high)]
        found = {any(COMPARE[op](count, n) for n in numbers) for count in counts}
        return found.pop() if len(found) == 1 else None
    match test:
        case Const(value):
            return bool(value)
        case Not(operand):
            known = _value(operand, step, low, high)
            return None if known is None else not known
        case Logical(word, terms):
            values = {_value(term, step, low, high) for term in terms}
            decisive = word == "or"
            if decisive in values:
                return decisive
            return None if None in values else not decisive
    return None

"""What the conditions around a read show, of the paths that have led to it."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.expressions.filters import length_of
from flowc.analysis.expressions.operators import COMPARE
from flowc.analysis.expressions.scope import Read
from flowc.analysis.graph.paths import Paths
from flowc.ir import types
from flowc.ir.expressions import (
    Attribute,
    Compare,
    Const,
    Expr,
    Inputs,
    IsDefined,
    Logical,
    Name,
    Not,
    StepError,
    StepValue,
    Visits,
)
from flowc.ir.operations import const, may_be_null, root_of
from flowc.ir.scalars import BOOLEAN
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Record


class GuardedRead:
    def __init__(self, read: Read, at: StepRef, paths: Paths, after: bool) -> None:
        """`after` is for a read that is made once `at` has run."""
        self._read = read
        self._at = at
        self._paths = paths
        self._after = after
        self._bdd = paths.bdd
        self._topology = paths.topology

    def has_run(self) -> bool:
        step, paths = self._read.step, self._paths
        return (
            (self._after and step is self._at)
            or paths.surely_before(step, self._at)
            or any(map(self._follows_from_a_visit, self._visited()))
            or (self._is_over(step) and self._holds(paths.runs[step]))
        )

    def has_ended(self, *, failing: bool) -> bool:
        """Whether its latest visit has surely failed, or surely succeeded."""
        step, paths = self._read.step, self._paths
        if not step.is_failure_handled:
            return not failing
        if self._after and step is self._at and step.has_error_route:
            return not failing
        failed = paths.exits[step].failed
        ended = self._bdd.both(paths.runs[step], failed if failing else -failed)
        return (self._is_over(step) and self._holds(ended)) or self._only_after(failing)

    def _is_over(self, step: StepRef) -> bool:
        """Whether it is settled by now, for this pass."""
        if step is self._at:
            return self._after
        return step in self._paths.runs and self._topology.waits_for(self._at, step)

    def _holds(self, condition: int) -> bool:
        bdd, paths = self._bdd, self._paths
        if paths.whenever(self._at, condition):
            return True
        known = bdd.all([*self._outcomes(), *self._over_inputs()])
        return paths.whenever(self._at, bdd.any([condition, -known]))

    def _outcomes(self) -> Iterator[int]:
        """From `is defined`, and from standing as the argument of `default`."""
        for condition in self._read.assumed:
            test = condition.operand if isinstance(condition, Not) else condition
            if not isinstance(test, IsDefined):
                continue
            name = root_of(test.value)
            if not (
                isinstance(name, StepValue | StepError) and self._is_over(name.step)
            ):
                continue
            failed = self._paths.exits[name.step].failed
            ended = failed if isinstance(name, StepError) else -failed
            is_there = self._bdd.both(self._paths.runs[name.step], ended)
            if test is not condition:
                if _is_there_with_its_step(test.value):
                    yield -is_there
            elif name.step not in self._topology.innermost:
                yield is_there  # In a loop, it might be from an earlier pass.

    def _over_inputs(self) -> Iterator[int]:
        """Inputs never change, so a condition over them is the same wherever it stands."""
        bdd = self._bdd
        exits = [
            e for s, e in self._paths.exits.items() if e.holds and self._is_over(s)
        ]
        written = (
            part for e in exits for w in e.when.values() for part in w.expr.walk()
        )
        assumed = set(filter(_reads_only_inputs, map(_as_when, self._read.assumed)))
        tests = (p for p in written if p.type == BOOLEAN and _reads_only_inputs(p))
        for condition in {*assumed, *tests}:
            same = [
                e.guards.holds(condition) for e in exits if e.guards.decides(condition)
            ]
            is_true = bdd.all(same)
            is_false = bdd.all(-one for one in same)
            yield is_true if condition in assumed else bdd.any([is_true, is_false])

    def _visited(self) -> Iterator[StepRef]:
        """The steps that the conditions show to have run."""
        for condition in self._read.assumed:
            match condition:
                case Visits(step):
                    yield step
                case Not(Not(Visits(step))):  # After `{% if not visits.Step %}`.
                    yield step
                case Compare(op, Visits(step), Const(n)) if not COMPARE[op](0, n):
                    yield step

    def _follows_from_a_visit(self, visited: StepRef) -> bool:
        step, paths, topology = self._read.step, self._paths, self._topology
        if visited not in paths.runs:
            return False
        if visited is step or paths.surely_before(step, visited):
            return True
        # It has yet to run in this pass, so an earlier one had it and then repeated.
        is_ahead = topology.waits_for(visited, self._at) or (
            visited is self._at and not self._after
        )
        return is_ahead and all(
            not cycle.is_irreducible
            and self._bdd.implies(
                self._bdd.both(paths.runs[visited], paths.repeats(cycle)),
                paths.runs[step],
            )
            for cycle in topology.around(visited)
        )

    def _only_after(self, failing: bool) -> bool:
        """In an irreducible loop: whether no way leads here from its other outcome."""
        step, paths = self._read.step, self._paths
        if not any(cycle.is_irreducible for cycle in self._topology.around(step)):
            return False
        exits = paths.exits[step]
        other = -exits.failed if failing else exits.failed
        waiting = [
            to for to, when in exits.leads.items() if self._bdd.overlap(when, other)
        ]
        seen = {step}
        waiting.append(self._topology.start)
        while waiting:
            if (reached := waiting.pop()) not in seen:
                seen.add(reached)
                waiting += self._topology.targets[reached]
        return self._at not in seen


def _is_there_with_its_step(value: Expr) -> bool:
    if isinstance(value, Attribute):
        is_sure = isinstance(value.owner.type, Record) and not may_be_null(value)
        return is_sure and _is_there_with_its_step(value.owner)
    if isinstance(value, StepValue):
        return not value.step.may_be_null
    return isinstance(value, StepError)


def _reads_only_inputs(expr: Expr) -> bool:
    names = [part for part in expr.walk() if isinstance(part, Name)]
    return bool(names) and all(isinstance(name, Inputs) for name in names)


def _as_when(condition: Expr) -> Expr:
    """An `if` may test a list as it is, where a `when` tests its length."""
    if isinstance(condition, Not | Logical):
        return condition.map_operands(_as_when)
    if types.is_list(condition.type):
        return Compare(">", length_of(condition), const(0))
    return condition

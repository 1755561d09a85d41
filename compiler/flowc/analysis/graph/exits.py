"""The ways out of one step, and when each is taken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from flowc.analysis.graph.guards import Guards
from flowc.analysis.resolve.declarations import ChoiceDecl, EdgeDecl
from flowc.ir.bdd import FALSE, TRUE, Bdd
from flowc.ir.expressions import Expr, IsDefined, IsVariant, Template
from flowc.ir.operations import const, proved
from flowc.ir.step_ref import StepRef
from flowc.ir.variants import is_not, unnarrowed, variants_of
from flowc.source import Span


@dataclass(eq=False)
class ExitConditions:
    step: StepRef
    edges: list[EdgeDecl] = field(default_factory=list)
    choices: list[ChoiceDecl] = field(default_factory=list)
    on_error: EdgeDecl | None = None
    when: dict[EdgeDecl, Template] = field(default_factory=dict)
    guards: Guards = field(init=False)
    holds: dict[EdgeDecl, int] = field(default_factory=dict)
    """Each `when`, as a condition in the `Bdd`."""
    taken: dict[EdgeDecl, int] = field(default_factory=dict)
    leads_by_edges: dict[StepRef, int] = field(default_factory=dict)
    """When the edges lead to each target. They do to the end, when to no other."""
    leads: dict[StepRef, int] = field(default_factory=dict)
    """The same with `onError`, which is taken in their place."""
    uncovered: dict[ChoiceDecl, int] = field(default_factory=dict)
    """When none of a choice's routes holds."""
    is_guessed: bool = False
    """The conditions have a mistake, so `taken` and `leads` do not follow from them."""

    @property
    def all_edges(self) -> list[EdgeDecl]:
        return [*self.edges, *(e for choice in self.choices for e in choice.edges)]

    @cached_property
    def failed(self) -> int:
        """When the step has failed, and the run goes on."""
        return self.guards.failed() if self.step.is_failure_handled else FALSE

    @cached_property
    def defined_tests(self) -> set[Expr]:
        """Each `is defined` in the conditions, and each `is not` that could be asked of
        a value whose variant they test."""
        parts = [part for when in self.when.values() for part in when.expr.walk()]
        tested = {unnarrowed(p.value) for p in parts if isinstance(p, IsVariant)}
        return {
            *(part for part in parts if isinstance(part, IsDefined)),
            *(
                is_not(value, one)
                for value in tested
                for one in variants_of(value.type)
            ),
        }

    def shown_by_edges(self) -> Iterator[tuple[StepRef, frozenset[Expr]]]:
        """What each edge's own condition proves, and the failure of those above it."""
        for edges in (*([e] for e in self.edges), *(c.edges for c in self.choices)):
            above = frozenset[Expr]()
            for edge in edges:
                when = self.when[edge].expr if edge in self.when else const(True)
                yield edge.target, above | proved(when, True)
                above |= proved(when, False)
        if self.on_error:
            yield self.on_error.target, frozenset()

    def span_to(self, target: StepRef) -> Span:
        edges = filter(None, [*self.all_edges, self.on_error])
        return next((e.span for e in edges if e.target is target), self.step.span)

    def solve(self, bdd: Bdd, end: StepRef) -> None:
        self.guards = Guards(bdd, self.step, [w.expr for w in self.when.values()])

        def holds(edge: EdgeDecl) -> int:
            if edge not in self.when:
                return TRUE
            self.holds[edge] = self.guards.holds(self.when[edge].expr)
            return self.holds[edge]

        self.taken = {edge: holds(edge) for edge in self.edges}
        for choice in self.choices:
            if choice.selection:
                self.taken |= zip(choice.edges, bdd.one_of(len(choice.edges)))
                continue
            rest = TRUE
            for edge in choice.edges:
                self.taken[edge] = bdd.both(rest, holds(edge))
                rest = bdd.both(rest, -self.taken[edge])
            self.uncovered[choice] = rest
        self._sum_up(bdd, end)

    def assume_sound(self, bdd: Bdd, end: StepRef) -> None:
        """After a mistake in the conditions, guesses what was meant, to raise no other."""
        self.is_guessed = True
        plain = [edge for edge in self.edges if edge not in self.when]
        unsure = [edge for edge in self.all_edges if edge not in plain]
        cases = bdd.one_of(len(unsure) + bool(plain and not self.choices))
        self.taken = dict.fromkeys(plain, TRUE) | dict(zip(unsure, cases))
        self._sum_up(bdd, end)

    def _sum_up(self, bdd: Bdd, end: StepRef) -> None:
        leads: dict[StepRef, int] = {}
        for edge, taken in self.taken.items():
            if edge.target is not end:
                leads[edge.target] = bdd.any([leads.get(edge.target, FALSE), taken])
        if (ends := -bdd.any(leads.values())) != FALSE:
            leads[end] = ends
        self.leads = self.leads_by_edges = {} if self.step.ends else leads
        if self.on_error:
            failed, handler = self.failed, self.on_error.target
            self.leads = {to: bdd.both(-failed, when) for to, when in leads.items()}
            self.leads[handler] = bdd.any([self.leads.get(handler, FALSE), failed])

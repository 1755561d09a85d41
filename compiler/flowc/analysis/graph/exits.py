"""The ways out of one step, and when each is taken."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from flowc.analysis.graph.guards import Guards
from flowc.analysis.resolve.model import Choice, Edge, Step
from flowc.ir.bdd import FALSE, TRUE, Bdd
from flowc.ir.expressions import Expr
from flowc.source import Span


@dataclass(eq=False)
class Exits:
    step: Step
    edges: list[Edge] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    when: dict[Edge, Expr] = field(default_factory=dict)
    guards: Guards = field(init=False)
    taken: dict[Edge, int] = field(default_factory=dict)
    leads: dict[Step, int] = field(default_factory=dict)
    """When each target is led to. The end is, when no other is."""
    uncovered: dict[Choice, int] = field(default_factory=dict)
    """When none of a choice's routes holds."""

    @property
    def all_edges(self) -> list[Edge]:
        return [*self.edges, *(e for choice in self.choices for e in choice.edges)]

    @cached_property
    def edges_to(self) -> dict[Step, list[int]]:
        """Each target's positions in `edges`."""
        positions: dict[Step, list[int]] = {}
        for position, edge in enumerate(self.edges):
            positions.setdefault(edge.target, []).append(position)
        return positions

    @cached_property
    def defined_tests(self) -> set[Expr]:
        """Each `is defined` in the conditions."""
        parts = (part for when in self.when.values() for part in when.walk())
        return {part for part in parts if part.op == "defined"}

    def span_to(self, target: Step) -> Span:
        return next(
            (e.span for e in self.all_edges if e.target is target), self.step.span
        )

    def weigh(self, bdd: Bdd, end: Step) -> None:
        self.guards = Guards(bdd, self.step, list(self.when.values()))

        def holds(edge: Edge) -> int:
            return self.guards.holds(self.when[edge]) if edge in self.when else TRUE

        self.taken = {edge: holds(edge) for edge in self.edges}
        for choice in self.choices:
            if choice.by != "routes":
                self.taken |= zip(choice.edges, bdd.one_of(len(choice.edges)))
                continue
            rest = TRUE
            for edge in choice.edges:
                self.taken[edge] = bdd.both(rest, holds(edge))
                rest = bdd.both(rest, -self.taken[edge])
            self.uncovered[choice] = rest
        self._sum_up(bdd, end)

    def assume_sound(self, bdd: Bdd, end: Step) -> None:
        """After a mistake in the conditions, guesses what was meant, to raise no other."""
        plain = [edge for edge in self.edges if edge not in self.when]
        unsure = [edge for edge in self.all_edges if edge not in plain]
        cases = bdd.one_of(len(unsure) + bool(plain and not self.choices))
        self.taken = dict.fromkeys(plain, TRUE) | dict(zip(unsure, cases))
        self._sum_up(bdd, end)

    def _sum_up(self, bdd: Bdd, end: Step) -> None:
        self.leads = {}
        for edge, taken in self.taken.items():
            if edge.target is not end:
                self.leads[edge.target] = bdd.any(
                    [self.leads.get(edge.target, FALSE), taken]
                )
        if (ends := -bdd.any(self.leads.values())) != FALSE:
            self.leads[end] = ends

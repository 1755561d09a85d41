"""A workflow whose edges decide what runs: Sequential, Conditional or Concurrent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from flowc.ir.bdd import Bdd
from flowc.ir.expressions import Expr, Template
from flowc.ir.imports import Import
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Topology
from flowc.ir.types import Type
from flowc.source import Span

Aggregation: TypeAlias = Literal["Collect", "Merge", "Vote"] | Import


@dataclass(frozen=True, eq=False)
class Edge:
    source: StepRef
    target: StepRef
    span: Span
    """Where its target is named."""
    when: Template | None = None
    label: str = ""


@dataclass(frozen=True, eq=False)
class KeywordMatch:
    keywords: Mapping[str, str]
    default: str | None


@dataclass(frozen=True, eq=False)
class SelectionFunction:
    function: Import
    parameters: Mapping[str, Any] | None


Selection: TypeAlias = KeywordMatch | SelectionFunction


@dataclass(frozen=True, eq=False)
class Choice:
    """Edges of which exactly one is taken."""

    span: Span
    edges: Sequence[Edge]
    selection: Selection | None
    """Without one, the first edge whose `when` holds."""


@dataclass(frozen=True, eq=False)
class Exits:
    """The ways out of one step. Each int is a condition in the graph's `Bdd`."""

    step: StepRef
    edges: Sequence[Edge]
    choices: Sequence[Choice]
    holds: Mapping[Edge, int]
    """Each `when`."""
    leads: Mapping[StepRef, int]
    """When each target is led to, if `on_error` is not. The end is, when no other is."""
    on_error: StepRef | None

    @property
    def targets(self) -> list[StepRef]:
        return list(self.leads)

    @property
    def conditions(self) -> list[Expr]:
        return [edge.when.expr for edge in self.holds if edge.when]

    @cached_property
    def edges_to(self) -> dict[StepRef, list[int]]:
        """Each target's positions in `edges`."""
        positions: dict[StepRef, list[int]] = {}
        for position, edge in enumerate(self.edges):
            positions.setdefault(edge.target, []).append(position)
        return positions


@dataclass(frozen=True, eq=False, kw_only=True)
class Graph:
    edges: Sequence[Edge]
    choices: Sequence[Choice]
    """With `edges`, in the order written."""
    topology: Topology
    bdd: Bdd
    exits: Mapping[StepRef, Exits]
    runs: Mapping[StepRef, int]
    taken: Mapping[tuple[StepRef, StepRef], int]
    """When each step runs in a pass, and when one leads to another."""
    has_joins: bool
    """Whether parallel branches meet anywhere."""
    aggregation: Aggregation | None
    """Only in a Concurrent workflow."""
    last: Expr
    """What `previous` means at the end, before any aggregation."""
    result: Type
    """What the run gives at the end, and so without the steps that `return`."""

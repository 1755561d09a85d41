"""A spec with its names resolved. Templates and expressions are still text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from flowc.ir.imports import Import
from flowc.ir.scalars import STRING
from flowc.ir.types import ListOf, Record, Type
from flowc.source import Source, Span
from flowc.syntax import Node

if TYPE_CHECKING:
    from flowc.analysis.checked import Checked

GRAPHS = ("Sequential", "Conditional", "Concurrent")
PLAN_REVIEW = "PlanReview"
"""The name under which a Magentic manager asks about its plan."""


@dataclass(eq=False)
class Step:
    name: str
    kind: Literal["agent", "function", "workflow", "ask", "start", "end", "broken"]
    span: Span
    """Where its name stands."""
    settings: dict[str, Node] = field(default_factory=dict, repr=False)
    """Its keys, over those of `defaults`."""
    yields: Type = STRING
    """What one call gives."""
    function: Import | None = None
    plugins: list[Import] = field(default_factory=list)
    inner: Checked | None = field(default=None, repr=False)
    """A sub-workflow, unless it has errors."""
    broken: frozenset[str] = frozenset()

    @property
    def type(self) -> Type:
        return ListOf(self.yields) if "forEach" in self.settings else self.yields

    @property
    def may_fail(self) -> bool:
        return "continueOnError" in self.settings and bool(
            self.settings["continueOnError"].value
        )


@dataclass(eq=False)
class Edge:
    source: Step
    target: Step
    span: Span
    """Where its target is named."""
    when: Node | None = None
    label: str = ""


@dataclass(eq=False)
class Choice:
    """Edges of which exactly one is taken."""

    span: Span
    edges: list[Edge]
    by: Literal["routes", "keywords"] | Import
    parameters: Node | None = None
    keywords: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class Wiring:
    start: Step
    """Leads to the first step, or to all participants. Its value is the task."""
    end: Step
    edges: list[Edge] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    aggregation: Literal["Collect", "Merge", "Vote"] | Import | None = None
    whole: bool = True
    """False if an edge was lost to a mistake, so that paths cannot be checked."""

    @property
    def all_edges(self) -> list[Edge]:
        return [*self.edges, *(e for choice in self.choices for e in choice.edges)]


@dataclass(eq=False)
class Spec:
    source: Source
    root: Node = field(repr=False)
    name: str
    kind: str
    inputs: Record
    steps: dict[str, Step]
    """All that take part, in the order written."""
    wiring: Wiring
    roles: dict[str, Step] = field(default_factory=dict)
    """The manager, or the roles of DeepResearch, by their keys."""
    servers: dict[str, Node] = field(default_factory=dict, repr=False)
    providers: dict[str, Node] = field(default_factory=dict, repr=False)
    output_from: list[tuple[Step, Span]] = field(default_factory=list)
    partial: bool = False
    """A step was lost to a mistake, so an unknown step's name is no news."""

    def section(self, key: str) -> dict[str, Node]:
        return node.fields if (node := self.root.get(key)) else {}

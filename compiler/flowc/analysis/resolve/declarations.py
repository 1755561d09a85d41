"""A spec with its names resolved. It may hold mistakes, and its templates are still text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from flowc.analysis.resolve.named_types import NamedTypes
from flowc.ir.graph import Aggregation, Selection
from flowc.ir.imports import Import
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Plugin
from flowc.ir.types import Record, Type
from flowc.source import Source, Span
from flowc.syntax import Node

if TYPE_CHECKING:
    from flowc.analysis.checked import Checked

GRAPHS = ("Sequential", "Conditional", "Concurrent")

KindKey: TypeAlias = Literal["function", "workflow", "ask", "return", "fail"]
"""The key that says what a step under `steps` is."""


@dataclass(eq=False)
class StepDecl:
    ref: StepRef
    kind: KindKey | Literal["agent", "broken"]
    settings: dict[str, Node] = field(repr=False)
    """Its keys, over those of `defaults`."""
    broken: frozenset[str]
    function: Import | None = None
    plugins: list[Plugin] = field(default_factory=list)
    plugin_arguments: dict[Import, Node] = field(default_factory=dict, repr=False)
    delegates: dict[StepDecl, Span] = field(default_factory=dict, repr=False)
    """Each with where this step names it."""
    validator: Import | None = None
    inner: Checked | None = field(default=None, repr=False)
    """A sub-workflow, unless it has errors."""

    @cached_property
    def all_delegates(self) -> list[StepDecl]:
        """With those of its delegates, and so on."""
        further = (one for step in self.delegates for one in step.all_delegates)
        return list(dict.fromkeys([*self.delegates, *further]))


@dataclass(eq=False)
class EdgeDecl:
    source: StepRef
    target: StepRef
    span: Span
    """Where its target is named."""
    when: Node | None = None
    label: str = ""


@dataclass(eq=False)
class ChoiceDecl:
    span: Span
    edges: list[EdgeDecl]
    selection: Selection | None = None


@dataclass(eq=False)
class Wiring:
    start: StepRef
    end: StepRef
    edges: list[EdgeDecl] = field(default_factory=list)
    choices: list[ChoiceDecl] = field(default_factory=list)
    error_edges: list[EdgeDecl] = field(default_factory=list)
    """Each `onError`."""
    aggregation: Aggregation | None = None
    whole: bool = True
    """False if an edge was lost to a mistake, so that paths cannot be checked."""

    @property
    def all_edges(self) -> list[EdgeDecl]:
        chosen = (edge for choice in self.choices for edge in choice.edges)
        return [*self.edges, *chosen, *self.error_edges]


@dataclass(frozen=True)
class Symbols:
    """What a spec declares for its expressions to read."""

    inputs: Record
    steps: Mapping[str, StepRef]
    partial: bool = False
    types: Mapping[str, Type] = field(default_factory=dict, kw_only=True)
    vars: Record | None = None
    """None if the spec declares none."""
    delegates: frozenset[str] = frozenset()
    literal_types: dict[object, Record] = field(default_factory=dict)
    """Those of its object literals so far, by their fields."""


@dataclass(eq=False)
class SpecDecl:
    source: Source
    root: Node = field(repr=False)
    name: str
    kind: str
    inputs: Record
    steps: dict[str, StepDecl]
    """All that take part, in the order written."""
    wiring: Wiring
    vars: Record = field(default_factory=lambda: Record("vars", {}))
    roles: dict[str, StepRef] = field(default_factory=dict)
    """The manager, or the roles of DeepResearch, by their keys."""
    types: NamedTypes = field(default_factory=NamedTypes)
    servers: dict[str, Node] = field(default_factory=dict, repr=False)
    providers: dict[str, Node] = field(default_factory=dict, repr=False)
    output_from: dict[StepRef, Span] = field(default_factory=dict)
    partial: bool = False
    """A step was lost to a mistake, so an unknown step's name is not reported."""

    @cached_property
    def symbols(self) -> Symbols:
        """Only once all steps are resolved."""
        refs = {step.name: step for step in self.refs}
        delegates = frozenset(self.steps.keys() - refs.keys())
        has_vars = self.vars.fields or self.vars.partial
        return Symbols(
            self.inputs,
            refs,
            self.partial,
            self.vars if has_vars else None,
            delegates,
            types=self.types.types,
        )

    @property
    def refs(self) -> list[StepRef]:
        return [step.ref for step in self.wired]

    @property
    def wired(self) -> list[StepDecl]:
        """All but the delegates: the steps of the graph, or the members of the team."""
        return [step for step in self.steps.values() if not step.ref.is_delegate]

    def section(self, key: str) -> dict[str, Node]:
        return node.fields if (node := self.root.get(key)) else {}

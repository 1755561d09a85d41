"""A spec with all that the checks have found out about it."""

from __future__ import annotations

from dataclasses import dataclass, field

from flowc.analysis.expressions.scope import Site
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.ir.expressions import Expr, Template
from flowc.ir.imports import Import
from flowc.ir.step_ref import StepRef
from flowc.ir.types import UNKNOWN, Type


@dataclass
class StepTemplates:
    """A step's typed templates and expressions."""

    previous: Expr
    for_each: Template | None = None
    instructions: Template | None = None
    prompt: Template | None = None
    """An agent's `prompt`, a question, or the reason of a `fail`."""
    arguments: dict[str, Expr] | None = None
    """`with`."""
    plugin_arguments: dict[Import, dict[str, Expr]] = field(default_factory=dict)
    attach: tuple[Expr, ...] = ()
    validator_arguments: dict[str, Expr] = field(default_factory=dict)
    result: Expr | None = None
    """`return`."""
    assignments: dict[str, Expr | None] = field(default_factory=dict)
    """`set`."""

    @property
    def passed(self) -> list[Expr]:
        """What it hands on as values, and not as text."""
        arguments = [
            *(self.arguments or {}).values(),
            *self.validator_arguments.values(),
        ]
        return [
            *self.attach,
            *(e for own in self.plugin_arguments.values() for e in own.values()),
            *arguments,
            *filter(None, self.assignments.values()),
        ]


@dataclass(eq=False)
class Checked:
    spec: SpecDecl
    task: Expr | None = None
    starting_values: dict[str, Expr] = field(default_factory=dict)
    paths: Paths | None = None
    """None for a team, and for a graph too broken to follow."""
    templates: dict[StepRef, StepTemplates] = field(default_factory=dict)
    output: Expr | None = None
    """The root `output`."""
    result: Type = UNKNOWN
    result_at_end: Type = UNKNOWN
    """The same without the steps that `return`."""
    has_untrusted: bool = False
    """Whether it or a sub-workflow marks anything so."""
    unsafe_in_chat: str = ""
    depth: int = 0
    included: int = 0
    """How deep its sub-workflows nest, and how many steps they add."""
    sites: list[Site] = field(default_factory=list)

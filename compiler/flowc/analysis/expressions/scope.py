"""What the names in one template or expression mean, and what it reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flowc.analysis.resolve.declarations import Symbols
from flowc.ir.expressions import REQUEST, Expr, Inputs, Item, ItemIndex, Task, Vars
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Type
from flowc.source import Span
from flowc.syntax import Node


@dataclass(frozen=True)
class Read:
    """A use of a step, which the paths through the graph must allow."""

    step: StepRef
    span: Span
    guarded: bool
    """It may be undefined here."""
    of_value: bool = True
    """False for `visits.Step`."""
    assumed: frozenset[Expr] = frozenset()
    """The conditions that hold wherever it is worked out."""
    of_error: bool = False
    """For `errors.Step`."""
    takes_null: bool = False
    """The value is passed on whole, so it may be null, but must be there."""


@dataclass
class Scope:
    symbols: Symbols
    has_task: bool = True
    has_steps: bool = True
    has_vars: bool = True
    is_delegate: bool = False
    has_request: bool = False
    previous: Expr | None = None
    previous_may_fail: StepRef | None = None
    """With several possible steps before, one whose value may be undefined."""
    item: Type | None = None
    defined: frozenset[Expr] = frozenset()
    """The fields and items that an `is defined` on every way here has found."""
    reads: list[Read] = field(default_factory=list)
    variable_reads: list[tuple[str, Span]] = field(default_factory=list)

    def names(self) -> dict[str, Expr]:
        """The names that are not steps."""
        found: dict[str, Expr] = {"inputs": Inputs(self.symbols.inputs)}
        if self.has_task:
            found["task"] = Task()
        if self.has_vars and self.symbols.vars and "vars" not in self.symbols.steps:
            found["vars"] = Vars(self.symbols.vars)
        if self.has_request:
            found["request"] = REQUEST
        if self.previous:
            found["previous"] = self.previous
        if self.item:
            found["item"] = Item(self.item)
            if "index" not in self.symbols.steps:
                found["index"] = ItemIndex()
        return found

    @property
    def has_errors(self) -> bool:
        """Whether `errors` names the steps' errors. A step of that name hides them."""
        return self.has_steps and "errors" not in self.symbols.steps

    @property
    def steps(self) -> Mapping[str, StepRef]:
        return self.symbols.steps if self.has_steps else {}


@dataclass(frozen=True)
class Site:
    """A template or expression in the file, for the language server."""

    node: Node
    scope: Scope
    bare: bool

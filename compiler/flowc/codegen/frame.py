"""The variables of one generated function, and what mypy knows of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import assert_never

from flowc.codegen.code import call
from flowc.codegen.definedness import Defined
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.symbols import Unit
from flowc.ir import types
from flowc.ir.expressions import (
    Attribute,
    Expr,
    Inputs,
    IsVariant,
    Item,
    ItemIndex,
    LoopIndex,
    LoopVariable,
    Name,
    Not,
    Previous,
    Result,
    StepError,
    StepValue,
    Task,
    Variable,
    Vars,
    Visits,
)
from flowc.ir.operations import may_be_null, proved
from flowc.ir.types import Record
from flowc.ir.variants import narrowed


@dataclass
class Frame:
    unit: Unit
    defined: Defined = field(default_factory=Defined)
    narrowing: Narrowing = field(default_factory=Narrowing)
    holder: str = ""
    """`values.` under the graph executor, whose steps share an object."""
    is_flow: bool = True
    """Whether a `return` here gives the workflow's result."""
    rebound: Callable[[Name], bool] = lambda name: False
    """Whether a lambda cannot rely on the variable: its value or its type changes."""

    def name(self, name: Name) -> str:
        match name:
            case Inputs():
                return "inputs"
            case Vars():
                return "variables"
            case Item():
                return name.name
            case ItemIndex():
                return "run.index"
            case Task():
                return "run.task"
            case Visits(step):
                return call("run.visits", self.unit.step(step)).source
            case StepError(step):
                return call("run.error", self.unit.step(step)).source
            case StepValue():
                return self.holder + self.unit.variable(name)
            case Previous() | Result() | LoopVariable() | LoopIndex():
                return self.unit.variable(name)
            case _:
                assert_never(name)

    def annotation(self, variable: Expr, optional: bool) -> str:
        written = self.unit.module.classes.annotation(variable.type)
        return f"{written} | None" if optional else written

    def assign(self, variable: Variable) -> None:
        self.narrowing = self.narrowing.assigned(variable)

    def assume(self, condition: Expr, holds: bool) -> None:
        self.defined = self.defined.assuming(condition, holds)
        self.narrowing = self.narrowing.assuming(condition, holds)
        if facts := {f for f in proved(condition, holds) if not isinstance(f, Name)}:
            shown = self.narrowing.shown
            # A fact about a value makes its fields worth following, so it comes first.
            for fact in sorted(facts, key=_depth):
                if self._follows(_subject(fact), shown):
                    shown |= {fact}
            self.narrowing = replace(self.narrowing, shown=shown)

    def shown_of_variables(self) -> frozenset[Expr]:
        """What mypy still knows inside a lambda, which is nothing of attributes."""
        facts = () if self.holder else self.narrowing.shown
        return frozenset(f for f in facts if isinstance(_subject(f), Name))

    def _follows(self, value: Expr, shown: frozenset[Expr]) -> bool:
        """Whether its code is a plain dotted name, which mypy can narrow."""
        if not isinstance(value, Attribute):
            return isinstance(value, Name) and value in self.defined
        owner = value.owner
        options = types.members(narrowed(owner, shown).type)
        return (
            all(isinstance(o, Record) and value.name in o.fields for o in options)
            and (not may_be_null(owner) or owner in shown)
            and self._follows(owner, shown)
        )

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is assumed inside is forgotten after."""
        before = self.defined, self.narrowing
        yield
        self.defined, self.narrowing = before


def _subject(fact: Expr) -> Expr:
    match fact:
        case Not(IsVariant(value)):
            return value
    return fact


def _depth(fact: Expr) -> int:
    return _subject(fact).size

"""The variables of one generated function, and what mypy knows of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import assert_never

from flowc.codegen.code import call
from flowc.codegen.definedness import Defined
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import (
    Expr,
    Inputs,
    Item,
    LoopIndex,
    LoopVariable,
    Name,
    Previous,
    Result,
    StepValue,
    Task,
    Variable,
    Vars,
    Visits,
)


@dataclass
class Frame:
    unit: Unit
    defined: Defined = field(default_factory=Defined)
    narrowing: Narrowing = field(default_factory=Narrowing)
    holder: str = ""
    """`values.` under the graph executor, whose steps share an object."""
    rebound: Callable[[Name], bool] = lambda name: False
    """Whether a lambda cannot rely on the variable: its value or its type changes."""

    def name(self, name: Name) -> str:
        match name:
            case Inputs():
                return "inputs"
            case Vars():
                return "variables"
            case Item():
                return "item"
            case Task():
                return "run.task"
            case Visits(step):
                return call("run.visits", self.unit.step(step)).source
            case StepValue():
                return self.holder + self.unit.variable(name)
            case Previous() | Result() | LoopVariable() | LoopIndex():
                return self.unit.variable(name)
            case _:
                assert_never(name)

    def annotation(self, variable: Variable | Item, optional: bool) -> str:
        return self.unit.module.classes.annotation(variable.type) + " | None" * optional

    def assign(self, variable: Variable) -> None:
        self.narrowing = self.narrowing.assigned(variable)

    def assume(self, condition: Expr, holds: bool) -> None:
        self.defined = self.defined.assuming(condition, holds)
        self.narrowing = self.narrowing.assuming(condition, holds)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is assumed inside is forgotten after."""
        before = self.defined, self.narrowing
        yield
        self.defined, self.narrowing = before

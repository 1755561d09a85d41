"""The names that a module, and each workflow in it, has given out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import assert_never

from flowc.codegen.classes import Class, Classes
from flowc.codegen.code import Code
from flowc.codegen.library import Library
from flowc.codegen.names import Names, constant, snake
from flowc.ir.expressions import (
    Expr,
    LoopIndex,
    LoopVariable,
    Previous,
    Result,
    StepValue,
)
from flowc.ir.imports import Import
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef


class Module:
    def __init__(self) -> None:
        self.names = Names()
        self.library = Library()
        self.classes = Classes(self.names, self.library)
        self.imports: dict[Import, str] = {}
        """The user's names and the plugins, each with what the module calls it."""
        self.workflows: dict[Spec, str] = {}

    def imported(self, wanted: Import) -> Code:
        name, dot, attributes = wanted.name.partition(".")
        outermost = Import(wanted.module, name)
        if outermost not in self.imports:
            self.imports[outermost] = self.names.claim(name)
        return Code(self.imports[outermost] + dot + attributes)


@dataclass
class Definition:
    """`name: annotation = value` at the top of the module."""

    name: str
    value: Code
    annotation: str = ""


@dataclass
class FunctionDef:
    header: str
    lines: list[str]


@dataclass
class Unit:
    """One workflow of a module: the spec itself, or a sub-workflow."""

    module: Module
    spec: Spec
    prefix: str
    definitions: list[Definition] = field(default_factory=list)
    functions: list[FunctionDef] = field(default_factory=list)
    steps: dict[StepRef | Import, str] = field(default_factory=dict)
    """The constant for each step, and for each selection or aggregation function."""
    holder: Class | None = None
    """Holds the steps' values under the graph executor."""
    workflow: Definition | None = None

    def __post_init__(self) -> None:
        self._locals = Names(self.module.names)
        self._variables: dict[Expr, str] = {}
        self._has_previous = False

    def constant(self, name: str) -> str:
        return self.module.names.claim(constant(f"{self.prefix} {name}"))

    def function_name(self, words: str) -> str:
        return self.module.names.claim(f"_{snake(f'{self.prefix} {words}')}")

    def variable(
        self, value: StepValue | Previous | Result | LoopVariable | LoopIndex
    ) -> str:
        if value not in self._variables:
            match value:
                case StepValue(step):
                    words = step.name
                case Previous(at, is_join=True) if at.is_end:
                    words = "answers"
                case Previous(at):
                    words = f"before {at.name}" if self._has_previous else "previous"
                    self._has_previous = True
                case Result():
                    words = "result"
                case LoopVariable(name):
                    words = name
                case LoopIndex():
                    words = "position"
                case _:
                    assert_never(value)
            if self._locals.is_taken(snake(words)):
                words = f"{snake(words)} value"
            self._variables[value] = self._locals.claim(snake(words))
        return self._variables[value]

    def step(self, step: StepRef | Import) -> Code:
        return Code(self.steps[step])

"""The names that a module, and each workflow in it, has given out."""

from __future__ import annotations

from dataclasses import dataclass, field

from flowc.analysis.checked import Checked
from flowc.analysis.resolve.model import Step
from flowc.codegen.classes import Class, Classes
from flowc.codegen.code import Code
from flowc.codegen.names import Names, constant, snake
from flowc.ir.expressions import Expr
from flowc.ir.imports import Import


class Module:
    def __init__(self) -> None:
        self.names = Names()
        self.classes = Classes(self.names)
        self.imports: dict[Import, str] = {}
        """The user's names and the plugins, each with what the module calls it."""
        self.workflows: dict[Checked, str] = {}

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
class Function:
    header: str
    lines: list[str]


@dataclass
class Unit:
    """One workflow of a module: the spec itself, or a sub-workflow."""

    module: Module
    checked: Checked
    prefix: str
    definitions: list[Definition] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    steps: dict[Step | Import, str] = field(default_factory=dict)
    """The constant for each step, and for each selection or aggregation function."""
    holder: Class | None = None
    """Holds the steps' values under the graph executor."""
    uses_task: bool = False
    workflow: Definition | None = None

    def __post_init__(self) -> None:
        self._locals = Names(self.module.names)
        self._variables: dict[Expr, str] = {}
        self._functions: dict[object, str] = {}

    def constant(self, name: str) -> str:
        return self.module.names.claim(constant(f"{self.prefix} {name}"))

    def function_name(self, key: object, words: str) -> str:
        if key not in self._functions:
            self._functions[key] = self.module.names.claim(
                f"_{snake(f'{self.prefix} {words}')}"
            )
        return self._functions[key]

    def variable(self, value: Expr) -> str:
        if value not in self._variables:
            match value.op:
                case "step":
                    words = value.value.name
                case "previous" if any(v.op == "previous" for v in self._variables):
                    words = f"before {value.value.name}"
                case "local":
                    words = value.value[0]
                case _:
                    words = value.op
            if self._locals.is_taken(snake(words)):
                words += " value"
            self._variables[value] = self._locals.claim(snake(words))
        return self._variables[value]

    def step(self, step: Step | Import) -> Code:
        return Code(self.steps[step])

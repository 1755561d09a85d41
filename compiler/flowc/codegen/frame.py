"""The variables of one generated function.

A flow is written in drafts. Each finds out where a variable is read, and whether it
may be None there; that decides what the next assigns and passes, until two agree.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from flowc.codegen.code import Code, call
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.structure.blocks import ParallelBranch
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import Expr

Nesting = tuple[ParallelBranch, ...]
"""The parallel branches around a function, from the outermost."""


@dataclass
class Usage:
    readers: dict[Expr, set[Nesting]] = field(default_factory=lambda: defaultdict(set))
    unsure: dict[Expr, set[Nesting]] = field(default_factory=lambda: defaultdict(set))
    """Where a variable is read while it may be None."""
    read_in: dict[ParallelBranch, dict[Expr, None]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    _bits: dict[Expr, int] = field(default_factory=dict)

    def bit(self, variable: Expr) -> int:
        return 1 << self._bits.setdefault(variable, len(self._bits))


@dataclass
class Frame:
    unit: Unit
    usage: Usage = field(default_factory=Usage)
    nesting: Nesting = ()
    narrowing: Narrowing = field(default_factory=Narrowing)
    holder: str = ""
    """`values.` under the graph executor, whose steps share an object."""

    def name(self, variable: Expr) -> str:
        if variable.op == "inputs":
            return "inputs"
        return (self.holder if variable.op == "step" else "") + self.unit.variable(
            variable
        )

    def is_present(self, variable: Expr) -> bool:
        return variable.op in ("inputs", "result") or bool(
            self.narrowing.present & self.usage.bit(variable)
        )

    def read(self, variable: Expr) -> tuple[Code, bool]:
        """The variable, and whether it is surely not None."""
        self.usage.readers[variable].add(self.nesting)
        for branch in self.nesting:
            self.usage.read_in[branch][variable] = None
        if not (is_present := self.is_present(variable)):
            self.usage.unsure[variable].add(self.nesting)
        return Code(self.name(variable)), is_present

    def fixed(self, value: Expr) -> Code:
        """A name that is never None."""
        match value.op:
            case "task":
                self.unit.uses_task = True
                return Code("run.task")
            case "visits":
                return call("run.visits", self.unit.step(value.value))
            case "inputs" | "result":
                return self.read(value)[0]
        return Code("item" if value.op == "item" else self.name(value))

    def assign(self, variable: Expr, surely: bool = True) -> None:
        self.narrowing = self.narrowing.assigned(
            variable, self.usage.bit(variable), surely
        )

    def learn(self, condition: Expr, holds: bool) -> None:
        self.narrowing = self.narrowing.given(condition, holds, self.usage.bit)

    def annotation(self, variable: Expr, optional: bool) -> str:
        return self.unit.module.classes.annotation(variable.type) + " | None" * optional

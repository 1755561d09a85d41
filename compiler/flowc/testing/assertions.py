"""`expect.assert`, type-checked and compiled as a spec's conditions are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import Symbols
from flowc.diagnostics import Problems
from flowc.ir.expressions import Expr, Result
from flowc.ir.spec import Spec
from flowc.ir.types import UNKNOWN, Type
from flowc.project.evaluation import Known, evaluate, operands
from flowc.syntax import Node


@dataclass(frozen=True)
class Assertion:
    node: Node
    condition: Expr
    spec: Spec

    def holds(self, known: Known) -> bool:
        """Raises `Undefined`."""
        return bool(evaluate(self.condition, self.spec, known))

    def operands(self, known: Known) -> Iterator[tuple[str, Any]]:
        return operands(self.condition, self.spec, known)


def read_assertion(node: Node, spec: Spec, problems: Problems) -> Assertion:
    found = Problems()
    steps = {name: step.ref for name, step in spec.steps.items()}
    variables = spec.vars if spec.vars.fields else None
    scope = _Scope(
        Symbols(spec.inputs, steps, types=spec.types, vars=variables),
        result=spec.result,
    )
    condition = TemplateChecker(found).condition(node, scope, frozenset())
    # A case takes one known path, so what is missing on it just fails the assertion.
    problems += (problem for problem in found if problem.code != "maybe-undefined")
    return Assertion(node, condition.expr, spec)


@dataclass
class _Scope(Scope):
    result: Type = field(default=UNKNOWN)

    def names(self) -> dict[str, Expr]:
        return super().names() | {"output": Result(self.result, "output")}

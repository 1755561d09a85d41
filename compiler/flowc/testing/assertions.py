"""`expect.assert`, type-checked and compiled as a spec's conditions are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import Symbols
from flowc.codegen.json_expressions import json_expression
from flowc.diagnostics import Problems
from flowc.ir.expressions import Expr, Name, Result
from flowc.ir.operations import root_of
from flowc.ir.printing import spell
from flowc.ir.spec import Spec
from flowc.ir.types import UNKNOWN, Type
from flowc.syntax import Node
from flowc.testing.values import with_python_scalars
from flowc_runtime.definitions.values import plain

Known = Mapping[str, Any]
"""JSON data by the way it is spelt: `output`, `Writer` or `visits.Writer`."""


class Undefined(Exception):
    """The run has no such value."""


@dataclass(frozen=True)
class Assertion:
    node: Node
    condition: Expr
    spec: Spec

    def holds(self, known: Known) -> bool:
        """Raises `Undefined`."""
        return bool(self._evaluate(self.condition, known))

    def operands(self, known: Known) -> Iterator[tuple[str, Any]]:
        """Each value that it reads; None for one that is undefined."""
        for path in dict.fromkeys(_paths(self.condition)):
            try:
                yield spell(path), plain(self._evaluate(path, known))
            except Undefined:
                yield spell(path), None

    def _evaluate(self, expr: Expr, known: Known) -> Any:
        # Only the assertion becomes code. Answers reach it as data, through `read`.
        code, needed = json_expression(expr, self.spec)
        names = {
            one.name: getattr(import_module(one.module), one.name) for one in needed
        }
        shapes = {
            spell(part): part.type for part in expr.walk() if isinstance(part, Name)
        }

        def read(name: str) -> Any:
            return with_python_scalars(known.get(name), shapes[name])

        names |= {"read": read, "defined": _defined}
        try:
            return eval(f"({code})", names)
        except (LookupError, TypeError, ArithmeticError) as error:
            raise Undefined from error


def read_assertion(node: Node, spec: Spec, problems: Problems) -> Assertion:
    found = Problems()
    steps = {name: step.ref for name, step in spec.steps.items()}
    scope = _Scope(Symbols(spec.inputs, steps, types=spec.types), result=spec.result)
    condition = TemplateChecker(found).condition(node, scope, frozenset())
    # A case takes one known path, so what is missing on it just fails the assertion.
    problems += (problem for problem in found if problem.code != "maybe-undefined")
    return Assertion(node, condition.expr, spec)


def _paths(expr: Expr) -> Iterator[Expr]:
    if isinstance(root_of(expr), Name):
        yield expr
    else:
        for operand in expr.operands:
            yield from _paths(operand)


def _defined(value: object) -> object:
    if value is None:
        raise Undefined
    return value


@dataclass
class _Scope(Scope):
    result: Type = field(default=UNKNOWN)

    def names(self) -> dict[str, Expr]:
        return super().names() | {"output": Result(self.result, "output")}

"""`expect.assert`, type-checked and compiled as a spec's conditions are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flowc.analysis.checked import Checked
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.codegen.json_expressions import HELPERS, json_expression
from flowc.diagnostics import Problems
from flowc.ir.expressions import PATHS, Expr
from flowc.ir.types import UNKNOWN, Type
from flowc.syntax import Node
from flowc_runtime.definitions import values

_ROOTS = ("result", "inputs", "task", "step", "visits")

Known = Mapping[str, Any]
"""JSON data by the way it is spelt: `output`, `Writer` or `visits.Writer`."""


class Undefined(Exception):
    """The run has no such value."""


@dataclass(frozen=True)
class Assertion:
    node: Node
    condition: Expr
    checked: Checked

    def holds(self, known: Known) -> bool:
        """Raises `Undefined`."""
        return bool(self._evaluate(self.condition, known))

    def operands(self, known: Known) -> Iterator[tuple[str, Any]]:
        """Each value that it reads; None for one that is undefined."""
        for path in dict.fromkeys(_paths(self.condition)):
            try:
                yield spelt(path), self._evaluate(path, known)
            except Undefined:
                yield spelt(path), None

    def _evaluate(self, expr: Expr, known: Known) -> Any:
        # Only the assertion becomes code. Answers reach it as data, through `read`.
        code = json_expression(expr, self.checked, spelt)
        names: dict[str, Callable[..., Any]] = {
            name: getattr(values, name) for name in HELPERS
        }
        names |= {"read": known.get, "defined": _defined}
        try:
            return eval(f"({code})", names)
        except (LookupError, TypeError, ArithmeticError) as error:
            raise Undefined from error


def read_assertion(node: Node, checked: Checked, problems: Problems) -> Assertion:
    found = Problems()
    scope = _Scope(checked.spec, result=checked.result)
    condition = TemplateChecker(found).condition(node, scope, frozenset())
    # A case takes one known path, so what is missing on it just fails the assertion.
    problems += (problem for problem in found if problem.code != "maybe-undefined")
    return Assertion(node, condition, checked)


def step_name(name: str) -> str:
    is_bare = name.isidentifier() and name not in ("output", "inputs", "task")
    return name if is_bare else f"steps[{values.to_json(name)}]"


def spelt(expr: Expr) -> str:
    match expr.op:
        case "step":
            return step_name(expr.value.name)
        case "visits":
            return f"visits.{expr.value.name}"
        case "field":
            return f"{spelt(expr.args[0])}.{expr.value}"
        case "index":
            return f"{spelt(expr.args[0])}[{spelt(expr.args[1])}]"
        case "first" | "last":
            return f"({spelt(expr.args[0])} | {expr.op})"
        case "const":
            return values.to_json(expr.value)
    return {"result": "output", "inputs": "inputs", "task": "task"}.get(expr.op, "…")


def _paths(expr: Expr) -> Iterator[Expr]:
    if expr.op in (*PATHS, *_ROOTS) and list(expr.prefixes())[-1].op in _ROOTS:
        yield expr
    else:
        for arg in expr.args:
            yield from _paths(arg)


def _defined(value: object) -> object:
    if value is None:
        raise Undefined
    return value


@dataclass
class _Scope(Scope):
    result: Type = field(default=UNKNOWN)

    def names(self) -> dict[str, Expr]:
        return super().names() | {"output": Expr("result", self.result)}

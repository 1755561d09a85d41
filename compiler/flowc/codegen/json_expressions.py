"""Writes an expression for JSON data, where a generated module has classes."""

from __future__ import annotations

from collections.abc import Callable

from flowc.analysis.checked import Checked
from flowc.codegen.code import Code, call, literal
from flowc.codegen.expressions import Expressions
from flowc.codegen.frame import Frame
from flowc.codegen.symbols import Module, Unit
from flowc.ir.expressions import Expr

HELPERS = ("at", "has_field", "plain", "same", "text", "to_json")
"""The runtime's functions that the code may call."""


def json_expression(expr: Expr, checked: Checked, name: Callable[[Expr], str]) -> str:
    """Code that fetches each value with `read(name)`, and passes to `defined` those
    that must not be None."""
    return (
        _JsonExpressions(_JsonFrame(Unit(Module(), checked, ""), name))
        .value(expr)
        .source
    )


class _JsonFrame(Frame):
    def __init__(self, unit: Unit, name: Callable[[Expr], str]) -> None:
        super().__init__(unit)
        self._name = name

    def read(self, variable: Expr) -> tuple[Code, bool]:
        return call("read", literal(self._name(variable))), False

    def fixed(self, value: Expr) -> Code:
        return call("defined", self.read(value)[0])


class _JsonExpressions(Expressions):
    def _cast(self, expr: Expr, code: Code) -> Code:
        return code

    def _reach(self, expr: Expr, owner: Code) -> Code:
        return Code(f"{owner.at()}[{self._key(expr).source}]")

    def _tests(self, expr: Expr) -> tuple[list[Code], Code]:
        if expr.op == "result":
            code, _ = self._frame.read(expr)
            return [Code(f"({code.source} is not None)")], code
        return super()._tests(expr)

"""Writes an expression for JSON data, where a generated module has classes."""

from __future__ import annotations

from flowc.codegen.code import Code, call, comparison, literal
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.symbols import Module, Unit
from flowc.ir.expressions import (
    Access,
    Attribute,
    EndItem,
    Expr,
    IsVariant,
    LoopIndex,
    LoopVariable,
    Name,
    ObjectLiteral,
    StepError,
)
from flowc.ir.imports import Import
from flowc.ir.printing import spell
from flowc.ir.spec import Spec
from flowc.ir.types import Type


def json_expression(expr: Expr, spec: Spec) -> tuple[str, set[Import]]:
    """Code that fetches each value with `read(name)`, as the spec spells the name, and
    passes to `defined` those that must not be None. Also what the code needs."""
    module = Module()
    module.names.take("read")  # No loop's variable may hide it.
    code = _JsonWriter(Frame(Unit(module, spec, ""))).value(expr)
    return code.source, module.library.used


def is_fetched(expr: Expr) -> bool:
    """Whether it is a name that `read` is asked for. A loop binds its own."""
    return isinstance(expr, Name) and not isinstance(expr, LoopVariable | LoopIndex)


class _JsonWriter(ExpressionWriter):
    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self._is_safe = True  # Its caller says which assertion had no value.

    def value(self, expr: Expr) -> Code:
        if isinstance(expr, ObjectLiteral):
            return self.data(expr)
        return super().value(expr)

    def _has_failed(self, error: StepError) -> Code:
        return comparison(self._name(error), "is not", Code("None"))

    def _may_be_none(self, name: Name) -> bool:
        return is_fetched(name)

    def _name(self, name: Name) -> Code:
        if not is_fetched(name):
            return super()._name(name)
        return call("read", literal(spell(name)))

    def _cast(self, type_: Type, code: Code) -> Code:
        return code

    def _as_variant(self, type_: Type, code: Code) -> Code:
        return code

    def _is_variant(self, test: IsVariant, *others: IsVariant) -> Code:
        keys = [sorted(one.variant.fields) for one in (test, *others)]
        return comparison(call("sorted", self.value(test.value)), "in", literal(keys))

    def _attribute(self, access: Attribute) -> None:
        return None

    def _access(self, access: Access, owner: Code) -> Code:
        if isinstance(access, EndItem):
            return super()._access(access, owner)
        return Code(f"{owner.at()}[{self._key(access).source}]")

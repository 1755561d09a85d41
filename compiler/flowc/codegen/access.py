"""Writes what reaches into a value, and the guards for its being undefined."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from flowc.codegen.classes import is_uniform
from flowc.codegen.code import Code, Precedence, call, literal
from flowc.codegen.frame import Frame
from flowc.ir import types
from flowc.ir.expressions import PARTIAL, PATHS, READS, Expr
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import ByName, Record, Union

CHOICES = ("if", "default", "and", "or")
"""Operations whose value is one of their operands."""


class Access(ABC):
    def __init__(self, frame: Frame) -> None:
        self._frame, self._classes = frame, frame.unit.module.classes

    @abstractmethod
    def value(self, expr: Expr) -> Code: ...

    @contextmanager
    def given(self, condition: Expr, holds: bool) -> Iterator[None]:
        before = self._frame.narrowing
        self._frame.learn(condition, holds)
        yield
        self._frame.narrowing = before

    def _owner(self, expr: Expr) -> Code:
        """For a value that is reached into."""
        code = self.value(expr)
        is_mixed = isinstance(expr.type, Union) and expr.op in CHOICES
        return self._cast(expr, code) if is_mixed else code

    def _cast(self, expr: Expr, code: Code) -> Code:
        return call("cast", Code(self._classes.annotation(expr.type)), code)

    def _key(self, expr: Expr) -> Code:
        fixed = {"field": expr.value, "first": 0, "last": -1}
        return (
            self.value(expr.args[1]) if expr.op == "index" else literal(fixed[expr.op])
        )

    def _reach(self, expr: Expr, owner: Code) -> Code:
        held, key = expr.args[0].type, self._key(expr)
        options = types.members(held)
        if expr.op == "field" and all(
            isinstance(o, Record) and expr.value in o.fields for o in options
        ):
            attributes = {
                self._classes.attribute(o, expr.value)
                for o in options
                if isinstance(o, Record)
            }
            if len(attributes) == 1:
                return Code(f"{owner.at()}.{attributes.pop()}")
        is_dict = isinstance(held, ByName) and (expr.op == "field" or is_uniform(held))
        if is_dict or not (expr.op == "field" or isinstance(held, ByName)):
            return Code(f"{owner.at()}[{key.source}]")
        return self._cast(expr, call("field_of", owner, key))

    def _tests(self, expr: Expr) -> tuple[list[Code], Code]:
        """What must hold for the value to be defined, and the value if it does."""
        if expr.op in READS:
            code, is_present = self._frame.read(expr)
            return (
                []
                if is_present
                else [Code(f"{code.source} is not None", Precedence.COMPARISON)]
            ), code
        if expr.op not in PATHS:
            return [], self._owner(expr)
        held = expr.args[0].type
        tests, owner = self._tests(expr.args[0])
        with self.given(Expr("defined", BOOLEAN, expr.args[:1]), True):
            key, code = self._key(expr), self._reach(expr, owner)
        if isinstance(held, ByName):
            if expr.op == "index" or expr.value in held.optional:
                tests.append(
                    Code(
                        f"{key.at(Precedence.SUM)} in {owner.at(Precedence.SUM)}",
                        Precedence.COMPARISON,
                    )
                )
        elif expr.op == "index":
            tests.append(
                Code(
                    f"{call('at', owner, key).source} is not None",
                    Precedence.COMPARISON,
                )
            )
        elif expr.op != "field":
            tests.append(
                Code(f"{call('len', owner).source} > 0", Precedence.COMPARISON)
            )
        elif not all(
            isinstance(o, Record) and expr.value in o.fields
            for o in types.members(held)
        ):
            tests.append(call("has_field", owner, key))
        return tests, code

    def _defined(self, value: Expr) -> Code:
        tests, code = self._tests(value)
        if tests[1:]:
            return Code(" and ".join(test.source for test in tests), Precedence.AND)
        return (
            tests[0]
            if tests
            else Code(f"{code.at(Precedence.SUM)} is not None", Precedence.COMPARISON)
        )

    def _default(self, value: Expr, otherwise: Expr) -> Code:
        tests, code = self._tests(value)
        if not tests:
            return code
        other = self.value(otherwise)
        owner = value.args[0] if value.op in PATHS else value
        if owner.op in READS and isinstance(owner.type, ByName) and value is not owner:
            # `get` works its default out at once, so that must be one that cannot fail.
            is_safe = not any(inner.op in PARTIAL for inner in otherwise.walk())
            if (
                is_safe
                and len(tests) == 1
                and self._frame.is_present(owner)
                and (value.op == "field" or is_uniform(owner.type))
            ):
                return call(f"{self.value(owner).at()}.get", self._key(value), other)
        return ternary(
            code,
            Code(" and ".join(test.source for test in tests), Precedence.AND),
            other,
        )


def ternary(then: Code, test: Code, otherwise: Code) -> Code:
    return Code(
        f"{then.at(Precedence.OR)} if {test.at(Precedence.OR)} else {otherwise.item}",
        Precedence.TERNARY,
    )

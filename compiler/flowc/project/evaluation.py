"""Works out a spec's expression over a run's JSON data, by the code that modules get."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from flowc.codegen.json_expressions import json_expression
from flowc.ir.expressions import Expr, Name
from flowc.ir.operations import root_of
from flowc.ir.printing import spell
from flowc.ir.spec import Spec

Known = Mapping[str, Any]
"""JSON data by the way it is spelt: `output`, `Writer` or `visits.Writer`."""


class Undefined(Exception):
    """The run has no such value."""


def evaluate(expr: Expr, spec: Spec, known: Known) -> Any:
    """Raises `Undefined`."""
    # Only the expression becomes code. Answers reach it as data, through `read`.
    code, needed = json_expression(expr, spec)
    names = {one.name: getattr(import_module(one.module), one.name) for one in needed}
    names |= {"read": known.get, "defined": _defined}
    try:
        return eval(f"({code})", names)
    except (LookupError, TypeError, ArithmeticError) as error:
        raise Undefined from error


def operands(expr: Expr, spec: Spec, known: Known) -> Iterator[tuple[str, Any]]:
    """Each value that it reads; None for one that is undefined."""
    for path in dict.fromkeys(_paths(expr)):
        try:
            yield spell(path), evaluate(path, spec, known)
        except Undefined:
            yield spell(path), None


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

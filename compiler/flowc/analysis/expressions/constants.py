"""Reads a constant as the date, time or decimal that it is set against."""

from __future__ import annotations

from flowc.ir import types
from flowc.ir.expressions import (
    Arithmetic,
    Conditional,
    Const,
    Expr,
    ListLiteral,
    ObjectLiteral,
)
from flowc.ir.operations import list_literal, object_literal, record_meant
from flowc.ir.scalars import DECIMAL, STRING, Scalar
from flowc.ir.types import ListOf, Type


class BadConstant(ValueError):
    def __init__(self, text: str, wanted: Scalar) -> None:
        self.text = text
        self.wanted = wanted


def read_as(expr: Expr, wanted: Type) -> Expr:
    """Any other expression stays as it is. Raises `BadConstant`."""
    wanted = types.non_null(wanted)
    if isinstance(wanted, ListOf) and isinstance(expr, ListLiteral):
        items = tuple(read_as(item, wanted.item) for item in expr.items)
        return expr if items == expr.items else list_literal(items)
    if isinstance(expr, ObjectLiteral) and (record := record_meant(expr, wanted)):
        fields = types.fields_of(record)
        read = {k: read_as(v, fields[k]) for k, v in zip(expr.keys, expr.values)}
        is_same = tuple(read.values()) == expr.values
        return expr if is_same else object_literal(expr.type.name, read)
    if types.is_exact(wanted):
        wanted = DECIMAL if DECIMAL in types.members(wanted) else wanted
    if not (isinstance(wanted, Scalar) and wanted.kind.parse):
        return expr
    scalar = Scalar(wanted.kind)
    match expr:
        case Const(value) if expr.type == STRING or (
            scalar == DECIMAL and types.is_numeric(expr.type)
        ):
            text = expr.written or str(value)
            try:
                return Const(wanted.kind.parse(text), scalar)
            except ValueError:
                raise BadConstant(text, scalar) from None
        case Conditional(then, condition, otherwise):
            then, otherwise = read_as(then, scalar), read_as(otherwise, scalar)
            if then.type == otherwise.type == scalar:
                return Conditional(then, condition, otherwise, scalar)
        case Arithmetic("+" | "-" | "*" as op, left, right) if scalar == DECIMAL:
            left, right = read_as(left, scalar), read_as(right, scalar)
            sides = left.type, right.type
            if scalar in sides and all(map(types.is_exact, sides)):
                return Arithmetic(op, left, right, scalar)
    return expr

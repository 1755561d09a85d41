"""Builds expressions in their simplest form, and answers questions about them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from flowc.ir import types
from flowc.ir.expressions import (
    Access,
    Arithmetic,
    Attribute,
    Compare,
    Comparison,
    Const,
    EndItem,
    Expr,
    Filtered,
    In,
    Index,
    IsDefined,
    IsVariant,
    ListLiteral,
    Logical,
    Narrowed,
    Not,
    ObjectLiteral,
    StepValue,
    Task,
    Text,
)
from flowc.ir.filters import BY_TIME
from flowc.ir.scalar_text import as_text
from flowc.ir.scalars import BOOLEAN, DATETIME, INTEGER, NUMBER, STRING
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Field, ListOf, Nullable, Record, Type
from flowc.ir.variants import ruled_out, unnarrowed

OPPOSITE: dict[Comparison, Comparison] = {
    "==": "!=",
    "!=": "==",
    "<": ">=",
    ">=": "<",
    ">": "<=",
    "<=": ">",
}


def const(value: str | float) -> Const:
    kinds = {str: STRING, bool: BOOLEAN, int: INTEGER}
    return Const(value, kinds.get(type(value), NUMBER))


def value_of(step: StepRef) -> Task | StepValue:
    return Task() if step.is_start else StepValue(step)


def list_literal(items: tuple[Expr, ...]) -> ListLiteral:
    return ListLiteral(items, ListOf(types.union(item.type for item in items)))


def object_literal(name: str, entries: Mapping[str, Expr]) -> ObjectLiteral:
    """`name` is for its class."""
    record = Record(name, {key: Field(value.type) for key, value in entries.items()})
    return ObjectLiteral(tuple(entries), tuple(entries.values()), record)


def record_meant(written: ObjectLiteral, wanted: Type) -> Record | None:
    """The wanted type, or its variant, that has every key and requires no other."""
    keys = set(written.keys)
    for one in types.members(types.non_null(wanted)):
        if isinstance(one, Record) and set(one.required) <= keys <= one.fields.keys():
            return one
    return None


def negation(expr: Expr) -> Expr:
    match expr:
        case Not(operand) if operand.type == BOOLEAN:
            return operand
        case Const(value):
            return const(not value)
        case Compare(op, left, right):
            return Compare(OPPOSITE[op], left, right)
    return Not(expr)


def any_of(conditions: list[Expr]) -> Expr:
    if len(conditions) == 1:
        return conditions[0]
    return Logical("or", tuple(conditions), BOOLEAN)


def text(parts: list[Expr]) -> Expr:
    """The parts printed one after another."""
    joined: list[Expr] = []
    for whole in parts:
        for part in whole.parts if isinstance(whole, Text) else (whole,):
            if isinstance(part, Const):
                is_parsed = isinstance(part.value, date | Decimal)
                words = as_text(part.value) if is_parsed else str(part.value)
                words = words.lower() if part.type == BOOLEAN else words
                if joined and isinstance(last := joined[-1], Const):
                    words = last.value + words
                    joined.pop()
                part = const(words)
            joined.append(part)
    if not joined or (len(joined) == 1 and joined[0].type == STRING):
        return joined[0] if joined else const("")
    return Text(tuple(joined))


def prefixes(expr: Expr) -> Iterator[Expr]:
    """`a.b.c`, `a.b` and `a`."""
    yield expr
    if isinstance(expr, Access):
        yield from prefixes(expr.owner)


def root_of(expr: Expr) -> Expr:
    """`a`, of `a.b.c`."""
    if isinstance(expr, Narrowed):
        return root_of(expr.value)
    return root_of(expr.owner) if isinstance(expr, Access) else expr


def may_be_null(expr: Expr) -> bool:
    """Whether it reads a `T?`."""
    match expr:
        case Attribute(owner, name):
            held = (types.fields_of(o).get(name) for o in types.members(owner.type))
            return any(isinstance(type_, Nullable) for type_ in held)
        case Index(owner):
            return types.has_nulls(owner.type)
    return False


def proved(condition: Expr, holds: bool) -> frozenset[Expr]:
    """What is surely defined once the condition is known to hold, or not to, and which
    variants are then ruled out."""
    match condition:
        case IsDefined(value) if holds:
            return frozenset(prefixes(unnarrowed(value)))
        case IsVariant():
            return ruled_out(condition, holds)
        case Not(operand):
            return proved(operand, not holds)
        case Logical(op, terms):
            each = [proved(term, holds) for term in terms]
            if holds == (op == "and"):
                return frozenset().union(*each)
            return each[0].intersection(*each)
    return frozenset()


def conjuncts(condition: Expr, holds: bool) -> frozenset[Expr]:
    """The conditions that hold once this one is known to, or not to."""
    whole = frozenset([condition if holds else negation(condition)])
    if isinstance(condition, Logical) and holds == (condition.op == "and"):
        return whole.union(*(conjuncts(term, holds) for term in condition.terms))
    return whole


def can_raise(expr: Expr) -> bool:
    """Whether any part of it fails on some values of the right type."""
    return any(
        isinstance(part, Index | EndItem)
        or (isinstance(part, Filtered) and part.filter is BY_TIME)
        or (
            isinstance(part, Compare | In)
            and DATETIME in types.parts_of(part.operands[0].type)
        )
        or (isinstance(part, Arithmetic) and part.op in ("/", "//", "%"))
        for part in expr.walk()
    )


def constants_tested(expr: Expr) -> tuple[Expr, Comparison, list[Any]] | None:
    """`x < 1` or `x in [1, 2]`, as `x`, how it is compared, and with what."""
    match expr:
        case Compare(op, subject, Const(value)):
            return subject, op, [value]
        case In(subject, ListLiteral(items)):
            values = [item.value for item in items if isinstance(item, Const)]
            if len(values) == len(items):
                return subject, "==", values
    return None

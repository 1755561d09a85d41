"""Which variants of a union a value can still be, once conditions have tested it."""

from __future__ import annotations

from collections.abc import Collection

from flowc.ir import types
from flowc.ir.expressions import Expr, IsVariant, Narrowed, Not
from flowc.ir.types import Record, Type, Union


def unnarrowed(expr: Expr) -> Expr:
    """The same value, whatever is known of it and its parts."""
    if isinstance(expr, Narrowed):
        return unnarrowed(expr.value)
    has_any = any(isinstance(part, Narrowed) for part in expr.walk())
    return expr.map_operands(unnarrowed) if has_any else expr


def is_not(value: Expr, variant: Record) -> Expr:
    """The fact that rules a variant out."""
    return Not(IsVariant(unnarrowed(value), variant))


def ruled_out(test: IsVariant, holds: bool) -> frozenset[Expr]:
    others = (
        v for v in variants_of(unnarrowed(test.value).type) if v is not test.variant
    )
    return frozenset(
        is_not(test.value, v) for v in (others if holds else [test.variant])
    )


def variants_of(type_: Type) -> list[Record]:
    """What `is` can name, if a value of this type may be tested at all."""
    options = types.members(type_)
    records = [option for option in options if isinstance(option, Record)]
    return records if len(records) == len(options) else []


def narrowed(value: Expr, facts: Collection[Expr]) -> Expr:
    if not facts or not isinstance(value.type, Union):
        return value
    options = variants_of(value.type)
    left = [option for option in options if is_not(value, option) not in facts]
    return Narrowed(value, types.union(left)) if 0 < len(left) < len(options) else value


def own_fields(variant: Record, options: Collection[Type]) -> list[str]:
    """Those of its fields that no other option has."""
    others = [types.fields_of(option) for option in options if option is not variant]
    return [name for name in variant.fields if not any(name in o for o in others)]

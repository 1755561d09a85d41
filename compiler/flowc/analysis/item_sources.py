"""Where in the inputs and the steps' values the items of a `forEach` come from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flowc.ir import types
from flowc.ir.expressions import (
    Attribute,
    Conditional,
    Const,
    EndItem,
    Expr,
    Index,
    Inputs,
    ListConcat,
    ListLiteral,
    Previous,
    StepValue,
    Vars,
)
from flowc.ir.steps import INPUTS, ValuePath
from flowc.ir.topology import Topology

Assigned = Sequence[tuple[str, Expr | None]]
"""Each value that some variable is given."""


def item_sources(
    items: Expr, topology: Topology, assigned: Assigned
) -> tuple[ValuePath, ...]:
    return tuple(dict.fromkeys(_paths(items, (), topology, assigned)))


def _paths(
    expr: Expr, rest: ValuePath, topology: Topology, assigned: Assigned
) -> Iterator[ValuePath]:
    """`rest` leads from the expression's value to the list."""
    inner: tuple[Expr, ...] = expr.operands
    match expr:
        case Inputs():
            yield INPUTS, *rest
        case StepValue(step):
            yield step.name, *rest
        case Previous(at, is_join=is_join):
            for source in topology.sources[at]:
                if not is_join:
                    yield source.name, *rest
                elif not rest or rest[0] in (source.name, None):
                    yield source.name, *rest[1:]
        case Attribute(Vars(), name):
            inner = tuple(value for key, value in assigned if key == name and value)
            assigned = [pair for pair in assigned if pair[0] != name]
        case Attribute(owner, name):
            inner, rest = (owner,), (name, *rest)
        case Index(owner, key):
            inner, rest = (owner,), (
                key.value if isinstance(key, Const) else None,
                *rest,
            )
        case EndItem(owner, end):
            index = 0 if end == "first" else -1
            inner, rest = (owner,), (
                None if types.has_nulls(owner.type) else index,
                *rest,
            )
        case ListLiteral():
            rest = rest[1:]
        case ListConcat() if rest:
            rest = (None, *rest[1:])
        case Conditional(then, _, otherwise):
            inner = (then, otherwise)
    for operand in inner:
        yield from _paths(operand, rest, topology, assigned)

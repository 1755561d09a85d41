"""Where in the inputs and the steps' values the items of a `forEach` come from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flowc.ir import types
from flowc.ir.expressions import (
    Arranged,
    Attribute,
    Comprehension,
    Conditional,
    Const,
    EndItem,
    Expr,
    Filtered,
    Index,
    Inputs,
    ListConcat,
    ListLiteral,
    Previous,
    Slice,
    StepValue,
    Vars,
)
from flowc.ir.filters import SUM
from flowc.ir.steps import INPUTS, ValuePath
from flowc.ir.topology import Topology

Assigned = Sequence[tuple[str, Expr | None]]
"""Each value that some variable is given."""


def item_sources(
    items: Expr, topology: Topology, assigned: Assigned
) -> tuple[ValuePath, ...]:
    return tuple(dict.fromkeys(_paths(items, (), topology, assigned)))


def with_true_totals(task: Expr) -> Expr:
    """The task, for a workflow whose items are shown it with their list left out.

    That list loops as an empty one, but a slice of it has the real items. So whatever
    makes one value of it reads it through `[:]`.
    """
    task = task.map_operands(with_true_totals)
    match task:
        case Filtered(filter_, value) if filter_ is SUM or (
            filter_.name == "length" and isinstance(value, Comprehension | Arranged)
        ):
            return replace(task, value=_whole(value))
        case EndItem(owner, end) if end in ("min", "max") or isinstance(
            owner, Comprehension | Arranged
        ):
            return replace(task, owner=_whole(owner))
    return task


def _whole(items: Expr) -> Expr:
    match items:
        case Comprehension() | Arranged():
            return replace(items, items=_whole(items.items))
        case Filtered():
            return replace(items, value=_whole(items.value))
        case Attribute() | Index():
            return Slice(items, None, None, None, items.type)
    return items.map_operands(_whole) if isinstance(items, ListConcat) else items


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
            position = key.value if isinstance(key, Const) else None
            inner, rest = (owner,), (position, *rest)
        case EndItem(owner, end):
            index = 0 if end == "first" else -1
            is_anywhere = types.has_nulls(owner.type) or end in ("min", "max")
            inner, rest = (owner,), (None if is_anywhere else index, *rest)
        case Comprehension(items=items):
            inner, rest = (items,), ()
        case Arranged(items=items) | Slice(items):
            inner, rest = (items,), rest and (None, *rest[1:])
        case ListLiteral():
            rest = rest[1:]
        case ListConcat() if rest:
            rest = (None, *rest[1:])
        case Conditional(then, _, otherwise):
            inner = (then, otherwise)
    for operand in inner:
        yield from _paths(operand, rest, topology, assigned)

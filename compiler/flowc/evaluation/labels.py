"""The columns that a score reads as `row`. Each takes the type of what it is used with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jinja2 import nodes

from flowc.analysis.resolve.written_values import read_value
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import Const, Expr, Name
from flowc.ir.scalars import BOOLEAN, INTEGER, NUMBER, STRING
from flowc.ir.types import Field, ListOf, Nullable, Record, Type
from flowc.rows.cells import BadCell, Column, Notation, find_column, is_empty, shown
from flowc.rows.data_files import BadData, DataFile, Row
from flowc.source import Source
from flowc.syntax import parse

ROW = "row"
_PEEKED_ROWS = 200


@dataclass(frozen=True)
class Labels:
    type: Record
    columns: dict[str, Column]
    """By the name under `row`."""
    compared: frozenset[str] = frozenset()
    """Those that are held against the run. An empty one may be a row without a label."""

    def values(self, row: Row) -> dict[str, Any]:
        """Raises `BadCell`."""
        found = {}
        for name, column in self.columns.items():
            try:
                found[name] = self._value(name, column, row.cells.get(column.name))
            except BadCell as error:
                raise BadCell(f"{column.name}: {error}") from None
        return found

    def _value(self, name: str, column: Column, cell: str | None) -> Any:
        declared = self.type.fields[name].type
        if cell is None or is_empty(cell):
            if isinstance(declared, Nullable):
                return None
            if declared == STRING and name not in self.compared:
                return ""
            raise BadCell(
                f"it is empty. Fill it in, or guard it with `row.{name} is defined`"
            )
        if column.type == STRING:
            return cell.strip() if name in self.compared else str(cell)
        value = column.value(cell)
        if column.kind:
            return value
        # No run will check a list or an object here, as it does an input.
        problems = Problems()
        node = parse(Source("cell.json", value), problems)
        value = node and read_value(node, column.type, problems)
        if problems:
            raise BadCell(f"{shown(cell)} is not {types.describe(column.type)}")
        return value


def name_in_row(node: nodes.Node) -> str | None:
    """For `row.name` and `row["name"]`."""
    match node:
        case nodes.Getattr(node=nodes.Name(name="row"), attr=name):
            return name
        case nodes.Getitem(
            node=nodes.Name(name="row"), arg=nodes.Const(value=str(name))
        ):
            return name
    return None


def infer_labels(
    tree: nodes.Node,
    data: DataFile | None,
    notation: Notation,
    typed: Callable[[nodes.Node], Expr],
) -> Labels:
    """`typed` gives another part's type, and reports nothing. Raises `BadCell`."""
    if data is None:
        return Labels(Record(ROW, {}, partial=True), {})
    every = [tree, *tree.find_all(nodes.Node)]
    uses = [name for node in every if (name := name_in_row(node)) is not None]
    named = {name: column for name in uses if (column := find_column(data, name))}
    mentions = sum(isinstance(n, nodes.Name) and n.name == ROW for n in every)
    if mentions > len(uses):
        named |= {column: column for column in data.columns}
    wanted: dict[str, Type] = {}
    hints = [hint for node in every for hint in _hints(node, typed, data, named)]
    for name, type_, _ in sorted(hints, key=lambda hint: hint[2]):
        wanted.setdefault(name, type_)
    guarded = set(map(_guarded, every))
    fields = {column: Field(STRING) for column in data.columns}
    for name in named:
        type_ = wanted.get(name, STRING)
        fields[name] = Field(types.nullable(type_) if name in guarded else type_)
    columns = {n: Column(data, c, fields[n].type, notation) for n, c in named.items()}
    compared = frozenset(name for name, _, rank in hints if rank == 0)
    return Labels(Record(ROW, fields), columns, compared)


def _guarded(node: nodes.Node) -> str | None:
    guards = "default", "defined", "undefined"
    if isinstance(node, nodes.Filter | nodes.Test) and node.name in guards:
        return _label(node.node)
    return None


def _label(node: nodes.Node | None) -> str | None:
    if isinstance(node, nodes.Filter) and node.name == "default":
        return _label(node.node)
    return name_in_row(node) if node else None


def _hints(
    node: nodes.Node,
    typed: Callable[[nodes.Node], Expr],
    data: DataFile,
    named: dict[str, str],
) -> Iterator[tuple[str, Type, int]]:
    """A name, the type that this use suggests, and a rank: the lowest decides."""

    def like(
        label: nodes.Node, other: nodes.Node, op: str = ""
    ) -> Iterator[tuple[str, Type, int]]:
        if (name := _label(label)) and not _label(other):
            found = typed(other)
            if found.type is not types.UNKNOWN and found.type is not types.ANY_JSON:
                is_const = isinstance(found, Const)
                type_ = types.non_null(found.type)
                # As a number, a long integer would lose digits and equal its neighbours.
                is_exact = op in ("eq", "ne") and not is_const
                type_ = NUMBER if type_ == INTEGER and not is_exact else type_
                yield name, type_, int(is_const)

    def each(type_: Type, *parts: nodes.Node) -> Iterator[tuple[str, Type, int]]:
        return ((name, type_, 2) for part in parts if (name := _label(part)))

    match node:
        case nodes.Compare(expr=left):
            for operand in node.ops:
                right = operand.expr
                if operand.op not in ("in", "notin"):
                    yield from like(left, right, operand.op)
                    yield from like(right, left, operand.op)
                elif isinstance(right, nodes.List) and not _label(left):
                    for option in right.items:
                        yield from like(option, left, "eq")
                elif (name := _label(right)) and _holds_lists(data, named.get(name)):
                    item = STRING if _label(left) else typed(left).type
                    yield name, ListOf(item), 0
                elif (name := _label(left)) and not _label(right):
                    among = typed(right)
                    is_const = not any(isinstance(part, Name) for part in among.walk())
                    yield name, types.item_type(among.type) or STRING, int(is_const)
                left = right
        case nodes.And(left=left, right=right) | nodes.Or(left=left, right=right):
            yield from each(BOOLEAN, left, right)
        case nodes.Not(node=test) | nodes.CondExpr(test=test):
            yield from each(BOOLEAN, test)
        case nodes.BinExpr(left=left, right=right):
            yield from like(left, right)
            yield from like(right, left)
            yield from each(NUMBER, left, right)
        case nodes.Neg(node=value) | nodes.Filter(
            name="abs" | "round", node=value
        ) if value:
            yield from each(NUMBER, value)


def _holds_lists(data: DataFile, column: str | None) -> bool:
    with suppress(BadData):
        for row in islice(data.rows(), _PEEKED_ROWS):
            cell = row.cells.get(column or "") if isinstance(row, Row) else None
            if cell and not is_empty(cell):
                return cell.lstrip().startswith("[")
    return False

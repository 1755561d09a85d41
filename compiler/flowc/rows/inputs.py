"""Which column fills which input, and a row's values for them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any, NamedTuple

from flowc.ir.scalars import STRING
from flowc.ir.spec import Spec
from flowc.ir.types import Nullable, Type
from flowc.rows.cells import BadCell, Column, Notation, find_column, is_empty, no_column
from flowc.rows.data_files import DataFile, Json, Row
from flowc_runtime.core.digests import digest

TASK = "task"


class Unfilled(NamedTuple):
    """Why an input has no column."""

    name: str
    message: str
    hint: str


class Given(NamedTuple):
    """What a row gives its run."""

    inputs: dict[str, Any]
    task: str | None
    digests: Mapping[str, str] = {}
    """Of each value that has a column, whatever its spelling."""


def fillable(spec: Spec) -> dict[str, Type]:
    """The inputs, and the task unless an input has that name."""
    declared = {name: field.type for name, field in spec.inputs.fields.items()}
    return declared if TASK in declared else declared | {TASK: STRING}


def column_names(spec: Spec, mapping: Mapping[str, str]) -> dict[str, str]:
    """By input. A column replaces the task by itself only where there are no inputs."""
    return {name: name for name in spec.inputs.fields or [TASK]} | dict(mapping)


class InputColumns:
    def __init__(
        self, data: DataFile, spec: Spec, mapping: Mapping[str, str], notation: Notation
    ) -> None:
        """`mapping` names the column of an input, where that is not its own name."""
        self._spec = spec
        self.columns: dict[str, Column] = {}
        self.unfilled: list[Unfilled] = []
        self.defaulted: list[str] = []
        """The inputs that have no column, and need none."""
        self._required = {*spec.inputs.required, *{TASK} - spec.inputs.fields.keys()}
        for name, wanted in column_names(spec, mapping).items():
            try:
                found = find_column(data, wanted)
            except BadCell as error:
                message, _, hint = str(error).rpartition(". ")
                self.unfilled.append(Unfilled(name, message, f"{hint}."))
                continue
            if found:
                self.columns[name] = Column(data, found, fillable(spec)[name], notation)
            elif name in mapping or name in self._required:
                self._miss(data, name, wanted)
            else:
                self.defaulted.append(name)
        if not self.columns and not self.unfilled:
            # Every row would be the same run.
            self._miss(data, self.defaulted[0], self.defaulted[0])

    def given(self, row: Row) -> Given:
        """Raises `BadCell`."""
        values: dict[str, Any] = {}
        for name, column in self.columns.items():
            cell = row.cells.get(column.name)
            try:
                if cell is not None and not is_empty(cell):
                    value = column.value(cell)
                    values[name] = Decimal(value) if column.kind == "decimal" else value
                elif name in self._required:
                    raise BadCell(self._why_not_empty(name))
                elif isinstance(cell, Json) and self._is_nullable(name):
                    values[name] = None
            except BadCell as error:
                raise BadCell(f"{column.name}: {error}") from None
        digests = {name: _digest(values.get(name)) for name in self.columns}
        task = None if TASK in self._spec.inputs.fields else values.pop(TASK, None)
        return Given(values, task, digests)

    def _is_nullable(self, name: str) -> bool:
        return isinstance(self._spec.inputs.fields[name].type, Nullable)

    def _why_not_empty(self, name: str) -> str:
        if name not in self._spec.inputs.fields:
            return "it is empty. Fill it in, or remove the row"
        return f"it is empty. Fill it in, or give the input `{name}` a default"

    def _miss(self, data: DataFile, name: str, wanted: str) -> None:
        message = f"{data.path} has no column `{wanted}`"
        self.unfilled.append(Unfilled(name, message, no_column(data, wanted)))


def _digest(value: Any) -> str:
    """A spreadsheet saves 12.50 as 12.5, and that makes no other row."""
    if isinstance(value, Json):
        value = json.loads(value, parse_float=Decimal, parse_int=Decimal)
    return digest(json.dumps(value, sort_keys=True, default=_normal))[:20]


def _normal(number: Decimal) -> str:
    return str(number.normalize(Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)))

"""Reads a column's cells as values of a spec's type."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from flowc.diagnostics import clipped, closest, listed, suggest
from flowc.ir import types
from flowc.ir.scalars import Scalar
from flowc.ir.types import Enum, Type
from flowc.rows import spellings
from flowc.rows.data_files import BadData, DataFile, Json, Row

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "0"), False)
_NUMERIC = ("integer", "number", "decimal")
_READINGS: dict[str, Callable[[str], dict[str, str]]] = {
    **dict.fromkeys(_NUMERIC, spellings.numbers),
    "date": spellings.dates,
    "datetime": spellings.datetimes,
}
_EXAMPLES = {
    "integer": "1200",
    "number": "1200.5",
    "decimal": "1200.50",
    "boolean": "true or false",
    "date": "2026-03-31",
    "datetime": "2026-03-31T14:30:00Z",
}


class BadCell(Exception):
    """The message has the cause and the mend, but not the place."""


@dataclass(frozen=True)
class Notation:
    """What the user has said of how the file writes numbers and dates."""

    decimal_mark: str | None
    date_order: str | None
    how_to_say: tuple[str, str]
    """The two options or keys, each with `{}` for its value."""


def is_empty(cell: str | None) -> bool:
    return cell is None or (
        cell == "null" if isinstance(cell, Json) else not cell.strip()
    )


def shown(cell: str) -> str:
    return f"`{clipped(' '.join(cell[:200].split()), 60)}`"


class Column:
    def __init__(
        self, data: DataFile, name: str, type_: Type, notation: Notation
    ) -> None:
        self.name = name
        self.type = types.non_null(type_)
        self._data = data
        self._notation = notation
        plain = types.base(self.type)
        self.kind = plain.kind.name if isinstance(plain, Scalar) else ""

    def value(self, cell: str) -> Any:
        """JSON data for a cell that is not empty. Raises `BadCell`.

        A list or an object stays `Json`, so that a decimal in it loses no digit.
        """
        if isinstance(self.type, Enum):
            return self._option(cell, self.type)
        if self.kind in _READINGS:
            return self._converted(cell, self._reading(cell))
        if self.kind == "boolean":
            if (found := _BOOLEANS.get(cell.strip().lower())) is None:
                raise self._misfit(cell)
            return found
        if self.kind:
            if isinstance(cell, Json) and cell.startswith(("[", "{")):
                raise BadCell(f"{shown(cell)} is not text. Put it in quotes")
            return cell.strip() if self.kind == "file" else str(cell)
        try:
            json.loads(cell)
        except (ValueError, RecursionError):
            wanted = types.describe(self.type)
            raise BadCell(
                f"{shown(cell)} is not JSON. Write {wanted} as JSON"
            ) from None
        return Json(cell)

    def _option(self, cell: str, enum: Enum) -> Any:
        options: dict[str, Any] = {str(value): value for value in enum.values}
        if cell in options:
            return options[cell]
        if self.kind == "integer":
            with suppress(BadCell):
                cell = str(self._converted(cell, self._reading(cell)))
        alike = [o for o in options if o.casefold() == cell.strip().casefold()]
        if len(alike) != 1:
            hint = suggest(cell[:200], options).rstrip(".")
            raise BadCell(f"{shown(cell)} is not {types.describe(enum)}. {hint}")
        return options[alike[0]]

    def _converted(self, cell: str, reading: str) -> Any:
        if self.kind not in _NUMERIC:
            return reading
        if len(reading) > 100 or not math.isfinite(float(reading)):
            raise BadCell(f"{shown(cell)} is too large. Write a smaller number")
        if self.kind == "number":
            return float(reading)
        exact = Decimal(reading)
        if self.kind == "decimal":
            return f"{exact:f}"
        if exact != int(exact):
            raise self._misfit(cell)
        # A spreadsheet shows a long number as 1.23457E+15, and saves what it shows.
        if int(exact.as_tuple().exponent) > 0 and abs(exact) >= 10**11:
            raise BadCell(f"{shown(cell)} may have lost digits. Write all of them")
        return int(exact)

    def _reading(self, cell: str) -> str:
        found = _READINGS[self.kind](cell.strip())
        if not found:
            raise self._misfit(cell)
        if isinstance(cell, Json) and self.kind in _NUMERIC:
            return found["."]
        if len(found) == 2 and len(set(found.values())) == 1:
            return next(iter(found.values()))
        if self._said and self._said not in found:
            raise BadCell(
                f"{shown(cell)} does not fit {self._option_for(self._said)}. Mend one "
                "of the two"
            )
        if len(found) == 1:
            return next(iter(found.values()))
        if convention := self._said or self._convention(cell):
            return found[convention]
        ways = (f"{value} ({self._option_for(key)})" for key, value in found.items())
        raise BadCell(f"{shown(cell)} may be {' or '.join(ways)}. Say which")

    @property
    def _said(self) -> str | None:
        notation = self._notation
        return notation.decimal_mark if self.kind in _NUMERIC else notation.date_order

    def _option_for(self, convention: str) -> str:
        return self._notation.how_to_say[self.kind not in _NUMERIC].format(convention)

    def _convention(self, cell: str) -> str | None:
        """For a cell such as `1,234` or `01/02/2026`, which has two readings."""
        proven = self._proven
        if len(proven) == 1:
            return next(iter(proven))
        # `1.234` is how programs write a number.
        is_usual = self.kind in ("number", "decimal") and "." in cell and not proven
        return "." if is_usual and not self._may_have_decimal_commas else None

    @cached_property
    def _may_have_decimal_commas(self) -> bool:
        """By the file's semicolons, or a cell such as `2,5` in any of its columns."""
        if self._data.delimiter == ";":
            return True
        with suppress(BadData):
            for row in self._data.rows():
                for cell in row.cells.values() if isinstance(row, Row) else ():
                    if "," in cell and [*spellings.numbers(cell.strip())] == [","]:
                        return True
        return False

    @cached_property
    def _proven(self) -> set[str]:
        """The conventions that some cell of the column cannot do without."""
        proven: set[str] = set()
        with suppress(BadData):  # The rows that are used will report it.
            for row in self._data.rows():
                cell = row.cells.get(self.name) if isinstance(row, Row) else None
                if cell and not isinstance(cell, Json):
                    found = _READINGS[self.kind](cell.strip())
                    proven.update(found if len(found) == 1 else ())
        return proven

    def _misfit(self, cell: str) -> BadCell:
        wanted = types.describe(types.base(self.type))
        return BadCell(
            f"{shown(cell)} is not {wanted}. Write it like {_EXAMPLES[self.kind]}"
        )


def find_column(data: DataFile, name: str) -> str | None:
    """Raises `BadCell` if several columns have the name."""
    found = data.named(name)
    if name in found:
        found = [name]
    if found[1:]:
        raise BadCell(f"`{name}` may mean the column {listed(found, 'or')}. Rename one")
    if found and data.is_repeated(found[0]):
        raise BadCell(f"two columns are named `{found[0]}`. Rename one")
    return found[0] if found else None


def no_column(data: DataFile, name: str) -> str:
    """A hint that says what the file has in its place."""
    if meant := closest(name, data.columns):
        return f"Did you mean `{meant}`?"
    return f"Its columns are {listed((clipped(c, 40) for c in data.columns), most=20)}."

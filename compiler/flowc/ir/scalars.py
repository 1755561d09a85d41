"""The scalar types. Each says here all that the compiler needs to know of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from flowc.ir.imports import RUNTIME, Import
from flowc.ir.scalar_text import parse_date, parse_datetime, parse_decimal


@dataclass(frozen=True)
class Facets:
    """What a declaration says beyond the type itself."""

    description: str = ""
    low: float | Decimal | None = None
    """The least number, or for a list or text the least length."""
    high: float | Decimal | None = None
    pattern: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class ScalarKind:
    name: str
    """As a spec writes it."""
    noun: str
    plural: str
    """With `noun`, how messages speak of it."""
    python: Import
    accepts: Callable[[Any], bool] = lambda value: False
    """Whether a value in a spec or a test file is one."""
    parse: Callable[[str], Any] | None = None
    """In place of `accepts`, for one that is text in JSON. Raises `ValueError`."""
    hint: str = ""
    """How to write one."""
    source: Callable[[Any], str] | None = None
    """Python for such a value, where its JSON form would not do."""
    keywords: tuple[str, ...] = ()
    """What its declaration may hold beside `type`, `description` and `default`."""
    is_ordered: bool = True


@dataclass(frozen=True)
class Scalar:
    kind: ScalarKind
    facets: Facets = field(default=Facets(), compare=False)


def _decimal_source(value: Decimal) -> str:
    digits = f"{value:f}"
    return f'Decimal("{digits}")' if "." in digits else f"Decimal({int(value)})"


STRING = Scalar(
    ScalarKind(
        name="string",
        noun="text",
        plural="text",
        python=Import("builtins", "str"),
        accepts=lambda value: type(value) is str,
        keywords=("enum", "pattern", "minLength", "maxLength"),
    )
)
INTEGER = Scalar(
    ScalarKind(
        name="integer",
        noun="an integer",
        plural="integers",
        python=Import("builtins", "int"),
        accepts=lambda value: type(value) is int,
        keywords=("enum", "minimum", "maximum"),
    )
)
NUMBER = Scalar(
    ScalarKind(
        name="number",
        noun="a number",
        plural="numbers",
        python=Import("builtins", "float"),
        accepts=lambda value: type(value) in (int, float),
        source=lambda value: repr(float(value)),
        keywords=("enum", "minimum", "maximum"),
    )
)
BOOLEAN = Scalar(
    ScalarKind(
        name="boolean",
        noun="a boolean",
        plural="booleans",
        python=Import("builtins", "bool"),
        accepts=lambda value: type(value) is bool,
        hint="Write `true` or `false`.",
        is_ordered=False,
    )
)
DECIMAL = Scalar(
    ScalarKind(
        name="decimal",
        noun="a decimal",
        plural="decimals",
        python=Import("decimal", "Decimal"),
        parse=parse_decimal,
        hint="Write up to 50 digits, with no unit or separator: `1234.50`.",
        source=_decimal_source,
        keywords=("minimum", "maximum"),
    )
)
DATE = Scalar(
    ScalarKind(
        name="date",
        noun="a date",
        plural="dates",
        python=Import("datetime", "date"),
        parse=parse_date,
        hint='Write it like `"2027-01-31"`.',
        source=lambda value: f"date({value.year}, {value.month}, {value.day})",
    )
)
DATETIME = Scalar(
    ScalarKind(
        name="datetime",
        noun="a date and time",
        plural="dates and times",
        python=Import("datetime", "datetime"),
        parse=parse_datetime,
        hint='Write it like `"2027-01-31T09:30:00Z"`.',
        source=lambda value: f'datetime.fromisoformat("{value.isoformat()}")',
    )
)
FILE = Scalar(
    ScalarKind(
        name="file",
        noun="a file",
        plural="files",
        python=Import(RUNTIME, "File"),
        accepts=lambda value: False,  # A spec can only pass one on.
        is_ordered=False,
    )
)

SCALARS = {
    scalar.kind.name: scalar
    for scalar in (STRING, INTEGER, NUMBER, BOOLEAN, DECIMAL, DATE, DATETIME, FILE)
}

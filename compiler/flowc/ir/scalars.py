"""The scalar types. Each says here all that the compiler needs to know of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flowc.ir.imports import Import


@dataclass(frozen=True)
class Facets:
    """What a declaration says beyond the type itself."""

    description: str = ""
    low: float | None = None
    """The least number, or for a list the least length."""
    high: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ScalarKind:
    name: str
    """As a spec writes it."""
    noun: str
    plural: str
    """With `noun`, how messages speak of it."""
    python: Import
    accepts: Callable[[Any], bool]
    """Whether a value in a spec or a test file is one."""
    source: Callable[[Any], str] | None = None
    """Python for such a value, where its JSON form would not do."""
    keywords: tuple[str, ...] = ()
    """What its declaration may hold beside `type`, `description` and `default`."""
    is_ordered: bool = True


@dataclass(frozen=True)
class Scalar:
    kind: ScalarKind
    facets: Facets = field(default=Facets(), compare=False)


STRING = Scalar(
    ScalarKind(
        name="string",
        noun="text",
        plural="text",
        python=Import("builtins", "str"),
        accepts=lambda value: type(value) is str,
        keywords=("enum",),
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
        is_ordered=False,
    )
)

SCALARS = {scalar.kind.name: scalar for scalar in (STRING, INTEGER, NUMBER, BOOLEAN)}

"""Types written short, for lists of completions and for hovers."""

from __future__ import annotations

import json
from typing import assert_never

from flowc.ir.scalars import Scalar
from flowc.ir.types import (
    AnyJson,
    ByName,
    Enum,
    ListOf,
    Nothing,
    Nullable,
    Record,
    Type,
    Union,
    Unknown,
    describe,
    facets_of,
    fields_of,
)

_MOST_LEVELS = 4


def brief(type_: Type, opened: bool = False) -> str:
    """`opened` gives a named object's fields in place of its name."""
    match type_:
        case Record(name, is_named=True) if not opened:
            return name
        case Enum(values):
            return " | ".join(json.dumps(v, ensure_ascii=False) for v in values)
        case ListOf(item):
            return f"[{brief(item)}]"
        case Record() | ByName():
            return f"{{{', '.join(fields_of(type_))}}}"
        case Union(options):
            return " | ".join(dict.fromkeys(map(brief, options)))
        case Nullable(inner):
            is_choice = isinstance(inner, Enum | Union)
            return f"({brief(inner)})?" if is_choice else f"{brief(inner)}?"
        case Scalar(kind):
            return kind.name
        case AnyJson() | Nothing() | Unknown():
            return describe(type_)
        case _:
            assert_never(type_)


def in_full(type_: Type, level: int = 0) -> str:
    """With each field of an object on a line of its own."""
    if isinstance(type_, ListOf):
        return f"[{in_full(type_.item, level)}]"
    if isinstance(type_, Nullable) and fields_of(type_.inner):
        return f"{in_full(type_.inner, level)}?"
    if not fields_of(type_) or level == _MOST_LEVELS:
        return brief(type_)
    indent = "  " * level
    lines = (
        f"{indent}  {name}: {in_full(inner, level + 1)}\n"
        for name, inner in fields_of(type_).items()
    )
    name = f"{type_.name} " if isinstance(type_, Record) and type_.is_named else ""
    return f"{name}{{\n{''.join(lines)}{indent}}}"


def about(type_: Type) -> str:
    """The `description` that the type was declared with."""
    return facets_of(type_).description

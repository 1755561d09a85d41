"""The filters. Each says here how it is typed, how it is written, and what it does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from flowc.ir import types
from flowc.ir.imports import RUNTIME, Import
from flowc.ir.scalars import INTEGER, STRING
from flowc.ir.types import Type


@dataclass(frozen=True, eq=False, kw_only=True)
class Filter:
    """One that compiles to a single call."""

    name: str
    help: str
    """For editors."""
    takes: str
    """In words, for messages."""
    result: Callable[[Type], Type | None]
    """From the type of the value; None if it does not take that."""
    python: Import | str
    """A function that is passed the value, or else the name of the value's method."""
    parameters: tuple[Type, ...] = ()
    """The arguments that it needs, which are passed on in order."""
    sees_nulls: bool = False
    """Otherwise it is handed a list without them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SpecialFilter:
    """One with an expression node of its own, as it is more than a call."""

    name: Literal["default", "join", "first", "last"]
    help: str
    most_arguments: int = 0


def _text_to_text(value: Type) -> Type | None:
    return STRING if types.base(value) == STRING else None


def _length(value: Type) -> Type | None:
    options = types.members(value)
    is_sized = all(types.base(o) == STRING or types.item_type(o) for o in options)
    return INTEGER if is_sized else None


_ALL: tuple[Filter | SpecialFilter, ...] = (
    SpecialFilter(
        name="default",
        help="The value, or the argument where the value is undefined.",
        most_arguments=2,
    ),
    SpecialFilter(
        name="join",
        help="The items as one text, with the argument between them.",
        most_arguments=1,
    ),
    Filter(
        name="length",
        help="How many characters or items there are.",
        takes="text or a list",
        result=_length,
        python=Import("builtins", "len"),
        sees_nulls=True,
    ),
    Filter(
        name="lower",
        help="The text in small letters.",
        takes="text",
        result=_text_to_text,
        python="lower",
    ),
    Filter(
        name="upper",
        help="The text in capitals.",
        takes="text",
        result=_text_to_text,
        python="upper",
    ),
    Filter(
        name="trim",
        help="The text without white space at its ends.",
        takes="text",
        result=_text_to_text,
        python="strip",
    ),
    SpecialFilter(name="first", help="The first item or character."),
    SpecialFilter(name="last", help="The last item or character."),
    Filter(
        name="tojson",
        help="The value as JSON text.",
        takes="any value",
        result=lambda _: STRING,
        python=Import(RUNTIME, "to_json"),
        sees_nulls=True,
    ),
)
FILTERS: dict[str, Filter | SpecialFilter] = {one.name: one for one in _ALL}


def _over_nulls(name: str, result: Callable[[Type], Type | None]) -> Filter:
    python = Import(RUNTIME, name)
    return Filter(
        name=name,
        help="",
        takes="a list",
        result=result,
        python=python,
        sees_nulls=True,
    )


# No spec can name these. The checker applies them to a list that may hold nulls.
WITHOUT_NULLS = _over_nulls(
    "non_null_items", lambda items: types.ListOf(types.item_type(items) or items)
)
FIRST_INDEX = _over_nulls("first_index", lambda _: INTEGER)
LAST_INDEX = _over_nulls("last_index", lambda _: INTEGER)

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
    """Its arguments, which are passed on in order."""
    optional: int = 0
    """How many of the last may be left out."""
    names: tuple[str, ...] = ()
    """Jinja's, by which they may be given."""
    sees_nulls: bool = False
    """Otherwise it is handed a list without them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SpecialFilter:
    """One with an expression node of its own, as it is more than a call."""

    name: Literal[
        "default",
        "join",
        "first",
        "last",
        "round",
        "list",
        "sum",
        "min",
        "max",
        "sort",
        "unique",
        "map",
        "selectattr",
        "rejectattr",
    ]
    help: str
    names: tuple[str, ...] = ()
    """Of its arguments, which may all be left out or given by name."""


def _text_to_text(value: Type) -> Type | None:
    return STRING if types.base(value) == STRING else None


def _length(value: Type) -> Type | None:
    options = types.members(value)
    is_sized = all(types.base(o) == STRING or types.item_type(o) for o in options)
    return INTEGER if is_sized else None


_BY = ", by its `attribute` if one is named. Letter case is ignored."
_COMPARED = ("case_sensitive", "attribute")
_TESTED = ("attribute", "test", "value")
_ALL: tuple[Filter | SpecialFilter, ...] = (
    SpecialFilter(
        name="default",
        help="The value, or the argument where the value is undefined.",
        names=("default_value", "boolean"),
    ),
    SpecialFilter(
        name="join",
        help="The items as one text, with the argument between them.",
        names=("d", "attribute"),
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
    Filter(
        name="replace",
        help="The text with each match of the first argument replaced by the second.",
        takes="text",
        result=_text_to_text,
        python="replace",
        parameters=(STRING, STRING, INTEGER),
        optional=1,
        names=("old", "new", "count"),
    ),
    SpecialFilter(
        name="round",
        help='The number to so many places. The method is "common", "ceil" or "floor".',
        names=("precision", "method"),
    ),
    SpecialFilter(
        name="sum",
        help="The total of the items, or of their `attribute`.",
        names=("attribute", "start"),
    ),
    SpecialFilter(name="min", help=f"The smallest item{_BY}", names=_COMPARED),
    SpecialFilter(name="max", help=f"The largest item{_BY}", names=_COMPARED),
    SpecialFilter(
        name="sort", help=f"The items in order{_BY}", names=("reverse", *_COMPARED)
    ),
    SpecialFilter(name="unique", help=f"The first of each value{_BY}", names=_COMPARED),
    SpecialFilter(
        name="map",
        help='One field of each item, as in `map(attribute="name")`.',
        names=("attribute", "default"),
    ),
    SpecialFilter(
        name="selectattr",
        help='The items whose field is true or passes a test: `selectattr("n", ">", 2)`.',
        names=_TESTED,
    ),
    SpecialFilter(
        name="rejectattr",
        help="The items that `selectattr` would leave out.",
        names=_TESTED,
    ),
    SpecialFilter(name="list", help="The items, or a text's characters, as a list."),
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


def _part(name: str, python: Import) -> Filter:
    return Filter(name=name, help="", takes="", result=lambda _: None, python=python)


# The calls that some special filters come to, which have typed them already.
SUM = _part("sum", Import("builtins", "sum"))
CHARACTERS = _part("list", Import("builtins", "list"))
BY_TIME = _part("by_time", Import(RUNTIME, "by_time"))
ROUNDINGS = {
    "common": _part("round", Import("builtins", "round")),
    "ceil": _part("round", Import(RUNTIME, "round_up")),
    "floor": _part("round", Import(RUNTIME, "round_down")),
}
DECIMAL_ROUNDINGS = ROUNDINGS | {
    "common": _part("round", Import(RUNTIME, "round_half_up"))
}

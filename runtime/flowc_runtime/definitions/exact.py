"""What pydantic would guess at in JSON data: decimals, dates, times and variants.

It reads a decimal through a float, `"86400"` as a date, and a value that fits two variants as
the first. So the data is looked over beside its type, before pydantic sees it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import chain, repeat
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from flowc_runtime.definitions.values import Record, json_fields

Place = tuple[int | str, ...]

MAX_DIGITS = 50
DATE_FORM = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
DATETIME_FORM = (
    DATE_FORM
    + r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?"
)
DECIMAL_FORM = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?"

_COLLECTIONS = (list, Sequence, tuple, set, frozenset)
_FLOAT_DIGITS = 15
"""A number with no more than these comes back from a float as it went in."""
_TIMES = {
    date: (DATE_FORM, "Input should be a date, as text such as 2027-01-31"),
    datetime: (
        DATETIME_FORM,
        "Input should be a date and time, as text such as 2027-01-31T09:30:00Z",
    ),
}


class WrittenFloat(float):
    """A number of JSON text that keeps its digits, in case a decimal is wanted."""

    written: str


class WrittenInteger(int):
    written: str


def written_number(written: str, *, whole_as_integer: bool = False) -> float:
    """For `json.loads`, as its `parse_float`."""
    value = float(written)
    is_whole = whole_as_integer and value.is_integer() and abs(value) < 2**53
    is_whole = (
        is_whole
        and re.fullmatch(DECIMAL_FORM, written) is not None
        and Decimal(written) == int(value)
    )
    number = WrittenInteger(value) if is_whole else WrittenFloat(value)
    number.written = written
    return number


class ExactData:
    def __init__(self, shape: Any, data: object, *, is_lax: bool = False) -> None:
        """`is_lax` is for the user's own annotations. There pydantic's rules hold, but for
        a float that may have lost digits, and a number in place of a date."""
        self._is_lax = is_lax
        self.faults: dict[Place, str] = {}
        self._variants: dict[Place, str] = {}
        self.data = self._read(shape, data, ())

    def place_of(self, location: Place) -> Place | None:
        """Of a fault that pydantic found. None if it is in a variant that was not meant,
        or has been found already."""
        place: Place = ()
        parts = iter(location)
        while place not in self.faults:
            if place in self._variants and next(parts, None) != self._variants[place]:
                return None
            if (part := next(parts, None)) is None:
                return place
            place += (part,)
        return None

    def _read(self, shape: Any, data: object, place: Place) -> object:
        if data is None or shape is str:
            return data
        if shape is Decimal:
            return self._decimal(data, place)
        if shape is date or shape is datetime:
            return self._time(shape, data, place)
        origin, inner = get_origin(shape), get_args(shape)
        if origin is Literal and isinstance(data, bool) and not self._is_lax:
            self.faults[place] = f"Input should be {' or '.join(map(repr, inner))}"
        if origin is Annotated:
            return self._read(inner[0], data, place)
        if origin in (Union, UnionType):
            return self._either([s for s in inner if s is not NoneType], data, place)
        if origin in _COLLECTIONS and inner and isinstance(data, list):
            is_fixed = origin is tuple and inner[-1] is not ...
            each = chain(inner, repeat(None)) if is_fixed else repeat(inner[0])
            return [self._read(next(each), v, (*place, n)) for n, v in enumerate(data)]
        if not isinstance(data, dict):
            return data
        if origin in (dict, Mapping) and inner:
            return {k: self._read(inner[1], v, (*place, k)) for k, v in data.items()}
        if _is_class(shape, object) and (shapes := _field_shapes(shape)):
            return {
                k: self._read(shapes.get(k), v, (*place, k)) for k, v in data.items()
            }
        return data

    def _time(self, shape: type[date], data: object, place: Place) -> object:
        form, fault = _TIMES[shape]
        if self._is_lax:  # pydantic takes 20270131 for seconds since 1970.
            is_sound = not re.fullmatch(DECIMAL_FORM, str(data))
        else:
            is_sound = isinstance(data, str) and bool(re.fullmatch(form, data))
        if not is_sound:
            self.faults[place] = fault
        return data

    def _decimal(self, data: object, place: Place) -> object:
        written = getattr(data, "written", data)
        if isinstance(written, float) and math.isfinite(written):
            digits = f"{Decimal(repr(written)):f}".lstrip("-0.").replace(".", "")
            if not self._is_lax or len(digits) > _FLOAT_DIGITS:
                self.faults[place] = (
                    'Input should be text, such as "1234.50", or a Decimal, as a float is not exact'
                )
            return data
        if self._is_lax:
            return written
        written = str(written) if type(written) is int else written
        if not (isinstance(written, str) and re.fullmatch(DECIMAL_FORM, written)):
            self.faults[place] = "Input should be a decimal, as text such as 1234.50"
            return data
        plain = f"{Decimal(written):f}"
        if sum(map(str.isdigit, plain)) > MAX_DIGITS:
            self.faults[place] = f"Input should have at most {MAX_DIGITS} digits"
        return plain

    def _either(self, options: list[Any], data: object, place: Place) -> object:
        words = [option for option in options if get_origin(option) is Literal]
        if any(data in get_args(option) for option in words):
            return self._read(words[0], data, place)
        options = [option for option in options if option not in words]
        if len(options) == 1:
            return self._read(options[0], data, place)
        marks = _own_fields(tuple(o for o in options if _is_class(o, Record)))
        if not marks or not (isinstance(data, dict) or len(marks) == len(options)):
            return data
        fields = data if isinstance(data, dict) else {}
        meant = [v for v in marks if any(fields.get(k) is not None for k in marks[v])]
        if len(meant) == 1:
            self._variants[place] = meant[0].__name__
            return self._read(meant[0], data, place)
        each = (f"{v.__name__} ({', '.join(marks[v])})" for v in meant or marks)
        self.faults[place] = (
            f"Input should be just one kind, but has fields of {' and of '.join(each)}"
            if meant
            else f"Input should be an object with the fields of {' or of '.join(each)}"
        )
        return data


def _is_class(shape: Any, base: type) -> bool:
    return (
        get_origin(shape) is None
        and isinstance(shape, type)
        and issubclass(shape, base)
    )


@lru_cache(maxsize=4096)
def _field_shapes(model: type) -> Mapping[Any, Any]:
    """By each key that a field may be given under."""
    if is_dataclass(model) or is_typeddict(model):
        with suppress(NameError):  # pydantic also looks among a function's locals.
            return get_type_hints(model)
    if not issubclass(model, BaseModel):
        return {}
    return {
        key: field.annotation
        for name, field in model.model_fields.items()
        for key in (name, field.validation_alias)
        if isinstance(key, str)
    }


@lru_cache(maxsize=4096)
def _own_fields(variants: tuple[type[Record], ...]) -> dict[type[Record], list[str]]:
    """The fields that just one variant has. Empty unless each requires one, as in a `oneOf`."""
    fields = {variant: json_fields(variant) for variant in variants}
    own = {
        variant: [k for k in keys if sum(k in other for other in fields.values()) == 1]
        for variant, keys in fields.items()
    }
    are_distinct = all(any(fields[v][k].is_required() for k in own[v]) for v in own)
    return own if are_distinct and variants[1:] else {}

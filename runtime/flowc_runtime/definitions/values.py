"""Typed values, and what compiled expressions need beyond Python's own operators."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, to_jsonable_python
from typing_extensions import TypeForm

from flowc_runtime.definitions.files import File

T = TypeVar("T")
ByName = TypeVar("ByName", bound=Mapping[str, object])


class Record(BaseModel):
    """The base of a generated module's inputs, typed answers and output."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        protected_namespaces=(),
        defer_build=True,
    )


def json_fields(shape: type[Record]) -> dict[str, FieldInfo]:
    """Its fields by their names in JSON, where an attribute `class_` is `class`."""
    fields = shape.model_fields.items()
    return {field.serialization_alias or name: field for name, field in fields}


def plain(value: object) -> Any:
    """The value as JSON data."""
    if type(value) is str:
        return value
    # pydantic writes 0.00000001 as 1E-8, and 0.00 * -1 as -0.00.
    value = each_decimal("{:zf}".format, value)
    return to_jsonable_python(value, by_alias=True, fallback=_reference)


def each_decimal(change: Callable[[Decimal], object], value: object) -> object:
    """A record that holds decimals becomes a dict."""
    if isinstance(value, Decimal):
        return change(value)
    if type(value) is list:
        return [each_decimal(change, item) for item in value]
    if type(value) is dict or (
        isinstance(value, Record) and _has_decimals(type(value))
    ):
        return {k: each_decimal(change, held) for k, held in fields_of(value).items()}
    return value


@cache
def _has_decimals(shape: Any) -> bool:
    inner = get_args(shape)
    if not inner and isinstance(shape, type) and issubclass(shape, Record):
        inner = tuple(field.annotation for field in shape.model_fields.values())
    return shape is Decimal or any(map(_has_decimals, inner))


def _reference(value: object) -> object:
    if isinstance(value, File):
        return value.reference()
    raise PydanticSerializationError(f"Unable to serialize unknown type: {type(value)}")


def to_json(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def text(value: object) -> str:
    """Text as it is, a date or decimal without quotes, and anything else as JSON."""
    if isinstance(value, date | Decimal):
        value = plain(value)
    return value if isinstance(value, str) else to_json(value)


def inputs_as_json(inputs: Record) -> str:
    """The task of a workflow whose spec has none."""
    return to_json(inputs)


class Incomparable(ArithmeticError):
    pass


def same(left: object, right: object) -> bool:
    """Whether two values hold the same data, whatever their classes."""
    if isinstance(left, Record | dict) and isinstance(right, Record | dict):
        one, other = fields_of(left), fields_of(right)
        return one.keys() == other.keys() and all(same(one[k], other[k]) for k in one)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, datetime) and isinstance(right, datetime):
        return compare_times(left, right) == 0
    return left == right


def among(value: object, items: Iterable[object]) -> bool:
    return any(same(value, item) for item in items)


def compare_times(left: datetime, right: datetime) -> int:
    """Less than 0 if the first is earlier, 0 if they are the same, else more."""
    if (left.utcoffset() is None) != (right.utcoffset() is None):
        raise Incomparable(
            f"{plain(left)} cannot be compared with {plain(right)}, as only one has "
            "a time zone: give both an offset such as Z, or neither"
        )
    return (left > right) - (left < right)


def at(items: Sequence[T], index: int) -> T | None:
    """The item, or None past either end."""
    return items[index] if -len(items) <= index < len(items) else None


def non_null_items(items: Sequence[T | None]) -> list[T]:
    return [item for item in items if item is not None]


def first_index(items: Sequence[object]) -> int:
    """Of the first item that is not null."""
    return next(i for i, item in enumerate(items) if item is not None)


def last_index(items: Sequence[object]) -> int:
    return next(i for i in reversed(range(len(items))) if items[i] is not None)


def has_field(value: object, name: str) -> bool:
    """For a value of one of several types, as `field_of` is."""
    return name in fields_of(value)


def field_of(value: object, name: str) -> object:
    return fields_of(value)[name]


def fields_of(value: object) -> dict[str, object]:
    if not isinstance(value, Record):
        return value if isinstance(value, dict) else {}
    declared = type(value).model_fields
    return {declared[name].serialization_alias or name: held for name, held in value}


def defined(value: T | None) -> T:
    """A value that flowc has proved to be there, where mypy cannot see why."""
    assert value is not None
    return value


def as_variant(value: object, variant: TypeForm[T]) -> T:
    """A value that flowc has proved to be of this variant, where mypy cannot see why."""
    assert isinstance(value, cast(type, variant))
    return cast(T, value)


def without_none(values: Mapping[str, T | None]) -> dict[str, T]:
    """Leaves out the steps that gave no value."""
    return {name: value for name, value in values.items() if value is not None}


def in_order(values: ByName, names: Sequence[str]) -> ByName:
    return cast(ByName, {name: values[name] for name in names if name in values})


def each_text(change: Callable[[str], str], data: Any) -> Any:
    """JSON data with each of its texts changed."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, dict):
        return {change(key): each_text(change, value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [each_text(change, item) for item in data]
    return data

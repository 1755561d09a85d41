"""What a generated module holds a spec's `vars` in."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from pydantic import ConfigDict

from flowc_runtime.definitions.validation import validate
from flowc_runtime.definitions.values import Record, plain

T = TypeVar("T")


class Variables(Record):
    """A value that is assigned must keep to its variable's bounds."""

    model_config = ConfigDict(validate_assignment=True)


@overload
def convert(value: object, shape: type[T]) -> T: ...
@overload
def convert(value: object, shape: object) -> Any: ...
def convert(value: object, shape: object) -> Any:
    """The same data, as a value of another class."""
    return validate(shape, plain(value))

"""The operations that can fail, each given the spec's words to quote if it does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from typing import Any, TypeVar, overload

from flowc_runtime.core.errors import ExpressionFailed

T = TypeVar("T")
Items = TypeVar("Items", bound=Sized)


@overload
def item_at(items: Sequence[T], key: int, written: str) -> T: ...
@overload
def item_at(items: Mapping[str, T], key: str, written: str) -> T: ...
def item_at(items: Any, key: int | str, written: str) -> Any:
    try:
        return items[key]
    except KeyError:
        raise ExpressionFailed(f"no key {key!r} in `{written}`") from None
    except IndexError:
        raise ExpressionFailed(
            f"index out of range in `{written}`: the length is {len(items)}"
        ) from None


def non_empty(items: Items, written: str) -> Items:
    if not len(items):
        raise ExpressionFailed(f"there are no items in `{written}`")
    return items


def non_zero(divisor: T, written: str) -> T:
    if not divisor:
        raise ExpressionFailed(f"division by zero in `{written}`")
    return divisor

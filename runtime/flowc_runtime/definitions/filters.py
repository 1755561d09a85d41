"""The filters that take more than one call of Python's own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import cmp_to_key
from typing import TypeVar

from flowc_runtime.definitions.values import compare_times

T = TypeVar("T")
Number = TypeVar("Number", float, Decimal)

by_time = cmp_to_key(compare_times)
"""The key by which to sort times."""


def unique(items: Iterable[T], key: Callable[[T], Hashable] | None = None) -> list[T]:
    """The first of each set of items that are alike."""
    firsts: dict[object, T] = {}
    for item in items:
        firsts.setdefault(key(item) if key else item, item)
    return list(firsts.values())


def round_half_up(value: Decimal, places: int) -> Decimal:
    """As money is rounded. Python's own `round` takes 0.285 to 0.28."""
    return _rounded(value, places, ROUND_HALF_UP)


def round_up(value: Number, places: int) -> Number:
    return _rounded(value, places, ROUND_CEILING)


def round_down(value: Number, places: int) -> Number:
    return _rounded(value, places, ROUND_FLOOR)


def _rounded(value: Number, places: int, method: str) -> Number:
    if isinstance(value, Decimal):
        return value.quantize(Decimal(1).scaleb(-places), method)
    # Past 15 digits a float's fraction is noise: 1.1 * 3 is 3.3000000000000003.
    digits = f"{value:.15g}" if abs(value) < 1e12 else repr(value)
    return float(_rounded(Decimal(digits), places, method)) or 0.0

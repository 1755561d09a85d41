"""The filters that take more than one call of Python's own."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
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


def round_up(value: Number, places: int) -> Number:
    if isinstance(value, Decimal):
        return value.quantize(Decimal(1).scaleb(-places), ROUND_CEILING)
    return float(math.ceil(value * 10**places) / 10**places)


def round_down(value: Number, places: int) -> Number:
    if isinstance(value, Decimal):
        return value.quantize(Decimal(1).scaleb(-places), ROUND_FLOOR)
    return float(math.floor(value * 10**places) / 10**places)

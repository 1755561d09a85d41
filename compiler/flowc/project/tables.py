"""Lists at the terminal."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import zip_longest

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def table(rows: Sequence[Sequence[str]]) -> str:
    """A row may leave out its last cells."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def age(since: float) -> str:
    seconds = max(0, int(time.time() - since))
    ages = (
        f"{seconds // size}{unit}" for unit, size in UNITS.items() if seconds >= size
    )
    return next(ages, "0s")

"""The names of tools that stand for steps."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import count
from typing import TypeVar

T = TypeVar("T")

LONGEST_TOOL_NAME = 64


def by_tool_name(prefix: str, steps: Mapping[str, T]) -> dict[str, T]:
    """Names that are safe as they stand are kept; the others give way to them."""
    wanted = {prefix + name: step for name, step in steps.items()}
    by_tool: dict[str, T] = {}
    for name, step in wanted.items():
        safe = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:LONGEST_TOOL_NAME]
        stem, numbers = safe[: LONGEST_TOOL_NAME - 6].rstrip("_"), count(2)
        while safe != name and (safe in wanted or safe in by_tool):
            safe = f"{stem}_{next(numbers)}"
        by_tool[safe] = step
    return by_tool

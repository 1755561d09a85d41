"""What model calls have used, and what that costs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Usage:
    model_calls: int = 0
    """The replies that were paid for."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""
    cost_usd: float | None = 0.0
    """None if the price of any reply is unknown."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        cost = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost = exact_dollars(self.cost_usd + other.cost_usd)
        return Usage(
            self.model_calls + other.model_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            cost,
        )

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Usage:
        """What 0.1 stored has no cost."""
        unknown: dict[str, Any] = {"cost_usd": None} if data.get("model_calls") else {}
        return cls(**{**unknown, **data})


@dataclass(frozen=True, kw_only=True, slots=True)
class Price:
    """A model's, in dollars for a million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    """For input that is read from the provider's cache. None: the same as `input`."""
    cache_write: float | None = None
    """Likewise, for input that is written to it."""
    request: float = 0.0
    """Dollars for each request, on top."""

    def cost(
        self, input: int, output: int = 0, cached: int = 0, cache_write: int = 0
    ) -> float:
        """Of one request, whose `input` includes `cached` and `cache_write`."""
        parts = (
            (max(0, input - cached - cache_write), self.input),
            (cached, self.cached_input),
            (cache_write, self.cache_write),
            (output, self.output),
        )
        total = sum(n * (self.input if rate is None else rate) for n, rate in parts)
        return exact_dollars(total / 1e6 + self.request)


def exact_dollars(usd: float) -> float:
    """Without the noise of binary fractions, so that a sum is the same in any order."""
    return round(usd, 12)


def format_cost(usd: float) -> str:
    """To the cent, and a small sum to two digits: `$12.50`, `$0.0042`."""
    places = max(2, 1 - math.floor(math.log10(usd))) if usd > 0 else 2
    return f"${usd:,.{places}f}"

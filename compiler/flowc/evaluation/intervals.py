"""95% intervals for a mean over rows, which hold for few rows too.

The rows at hand may have missed a kind of row that is rare. So each end is worked out
as if there were one more row, with the worst or the best value that a row can have
(Gaffke's bound, with a beta distribution of the same mean and variance in the place of
its sampling). For yes-or-no scores this is exactly the Clopper-Pearson interval.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

_TAIL = 0.025


class Estimate(NamedTuple):
    mean: float | None = None
    """None if no row has a value."""
    low: float | None = None
    """With `high`, None if the rows say nothing of their spread."""
    high: float | None = None


def estimate(values: Sequence[float], bounds: tuple[float, float] | None) -> Estimate:
    """One value for each row. `bounds` are those of any row's value, if they are known."""
    if not values:
        return Estimate()
    mean = math.fsum(values) / len(values)
    if bounds:
        return _within(values, mean, *bounds)
    if len(values) < 2:
        return Estimate(mean)
    least = min(values)
    most = max(values)
    # The fewer the rows, the further one may lie beyond them. Set by simulation.
    factor = 1 + 100 / len(values) ** 2
    below, above = mean - least, most - mean
    if least == most:
        below = above = abs(mean) or 1
    return _within(values, mean, least - factor * below, most + factor * above)


def _within(
    values: Sequence[float], mean: float, least: float, most: float
) -> Estimate:
    low = _lower_end([*values, least])
    high = -_lower_end([-value for value in (*values, most)])
    return Estimate(mean, min(low, mean), max(high, mean) + 0.0)


def _lower_end(values: Sequence[float]) -> float:
    least = min(values)
    width = max(values) - min(values)
    if not width:
        return least
    scaled = [(value - least) / width for value in values]
    mean = math.fsum(scaled) / len(scaled)
    size = mean * (1 - mean) * (len(scaled) + 1) / _variance(scaled) - 1
    return least + width * _beta_quantile(_TAIL, mean * size, (1 - mean) * size)


def _variance(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.fsum((value - mean) ** 2 for value in values) / len(values)


def _beta_quantile(share: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _beta_cdf(middle, a, b) < share else (low, middle)
    return (low + high) / 2


def _beta_cdf(x: float, a: float, b: float) -> float:
    """By its continued fraction (DLMF 8.17.22), which converges below the mean."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_fraction(1 - x, b, a)
    return _beta_fraction(x, a, b)


def _beta_fraction(x: float, a: float, b: float) -> float:
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    fraction, above, below = 1.0, 1.0, 0.0
    for step in range(1, 20_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        above = (1 + term / above) or 1e-300
        below = 1 / ((1 + term * below) or 1e-300)
        fraction *= above * below
        if abs(above * below - 1) < 1e-12:
            break
    return front / fraction

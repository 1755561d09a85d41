"""The geometry of the page's charts, in the units of their SVG."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowc.diagnostics import clipped
from flowc.evaluation.intervals import Estimate
from flowc.evaluation.results import ScoreSummary, VariantSummary
from flowc_runtime.definitions.usage import format_cost

BAR = 8.0, 232.0
PLOT_X, PLOT_Y = (48.0, 380.0), (216.0, 14.0)
_LINE_HEIGHT, _LETTER_WIDTH = 13.0, 7.0
_MOST_CLASSES = 30
_SHADES = 4


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    step: float
    ends: tuple[float, float]

    @classmethod
    def over(cls, values: Iterable[float], ends: tuple[float, float]) -> Axis:
        """It holds 0, and ends at round numbers."""
        values = [0.0, *values]
        rough = (max(values) - min(values) or 1) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(n * unit for n in (1, 2, 5, 10) if n * unit >= rough * (1 - 1e-9))
        least = math.floor(min(values) / step + 1e-9) * step
        most = math.ceil(max(values) / step - 1e-9) * step
        return cls(least, max(most, least + step), step, ends)

    def at(self, value: float) -> float:
        share = (value - self.least) / (self.most - self.least)
        return round(self.ends[0] + share * (self.ends[1] - self.ends[0]), 1)

    @property
    def ticks(self) -> list[float]:
        count = round((self.most - self.least) / self.step)
        return [round(self.least + n * self.step, 12) for n in range(count + 1)]


def score_axis(
    estimates: Iterable[Estimate], is_share: bool, ends: tuple[float, float]
) -> Axis:
    values = (value for each in estimates for value in each if value is not None)
    return Axis.over([1.0] if is_share else values, ends)


class Point(NamedTuple):
    name: str
    number: int
    x: float
    estimate: Estimate
    label_y: float
    is_labelled_left: bool


class Plot(NamedTuple):
    """A score against what a row costs."""

    title: str
    x: Axis
    y: Axis
    x_labels: list[str]
    points: list[Point]


def plot(score: str, variants: Sequence[VariantSummary], is_share: bool) -> Plot:
    """In tokens, unless every price is known and something was paid."""
    dollars = [variant.usage.cost_usd for variant in variants]
    has_prices = None not in dollars and any(dollars)
    costs = [
        ((v.usage.cost_usd or 0) if has_prices else v.usage.total_tokens) / v.runs
        for v in variants
    ]
    x = Axis.over([1.1 * cost for cost in costs], PLOT_X)
    y = score_axis((v.scores[score].estimate for v in variants), is_share, PLOT_Y)
    points: list[Point] = []
    for number, (variant, cost) in enumerate(zip(variants, costs)):
        if (found := variant.scores[score].estimate).mean is None:
            continue
        name = clipped(variant.name, 20)
        at = x.at(cost)
        label_y = y.at(found.mean)
        near = [p.label_y for p in points if abs(p.x - at) < 2 * 12 * _LETTER_WIDTH]
        while any(abs(label_y - other) < _LINE_HEIGHT for other in near):
            label_y += _LINE_HEIGHT * (1 if y.at(found.mean) < sum(PLOT_Y) / 2 else -1)
        is_left = at + len(name) * _LETTER_WIDTH > PLOT_X[1]
        points.append(Point(name, number, at, found, label_y, is_left))
    labels = [format_cost(t) if has_prices and t else f"{t:,g}" for t in x.ticks]
    return Plot(
        "cost of a row" if has_prices else "tokens for a row", x, y, labels, points
    )


class Cell(NamedTuple):
    runs: int
    style: str


class Matrix(NamedTuple):
    answers: list[str | None]
    """None stands for no answer."""
    rows: dict[str, list[Cell]]
    """By label."""
    left_out: int


def matrix(score: ScoreSummary, options: Sequence[str]) -> Matrix:
    """Of many classes, it shows those that are confused most."""
    counts = score.confusion
    confused = dict.fromkeys(options, 0)
    for (label, answer), runs in counts.items():
        for name in (label, answer) if answer and answer != label else ():
            confused[name] = confused.get(name, 0) + runs
    seen = [name for name in confused if any(name in pair for pair in counts)]
    kept = set(sorted(seen, key=lambda name: -confused[name])[:_MOST_CLASSES])
    names = [name for name in seen if name in kept]
    answers: list[str | None] = [*names]
    if any(answer is None for _, answer in counts):
        answers.append(None)
    rows = {}
    for label in names:
        total = sum(runs for (own, _), runs in counts.items() if own == label)
        if total:
            rows[label] = [_cell(counts[label, a], total, a == label) for a in answers]
    return Matrix(answers, rows, len(seen) - len(names))


def _cell(runs: int, total: int, is_right: bool) -> Cell:
    shade = math.ceil(_SHADES * runs / total)
    return Cell(runs, f"{'right' if is_right else 'wrong'} shade{shade}")

import math
import random
from collections import Counter
from functools import cache

import pytest

from flowc.evaluation.intervals import estimate


@pytest.mark.parametrize("rows", [1, 3, 20, 200])
def test_yes_or_no_scores_get_the_exact_interval(rows):
    def at_least(right, p):
        ways = range(right, rows + 1)
        return sum(math.comb(rows, k) * p**k * (1 - p) ** (rows - k) for k in ways)

    for right in {0, 1, rows // 2, rows}:
        _, low, high = estimate([1] * right + [0] * (rows - right), (0, 1))
        assert at_least(right, low) == pytest.approx(0.025 if right else 1)
        assert 1 - at_least(right + 1, high) == pytest.approx(
            0.025 if right < rows else 1
        )


def repeats(draw, chance):
    return sum(draw.random() < chance for _ in range(5)) / 5


def one_of(weights):
    return lambda draw: draw.choices([*weights], [*weights.values()])[0]


POPULATIONS = {
    "nearly always right": (one_of({1: 0.95, 0: 0.05}), 0.95, (0, 1)),
    "repeats of easy and hard rows": (
        lambda draw: repeats(draw, 0.95 if draw.random() < 0.8 else 0.1),
        0.78,
        (0, 1),
    ),
    "good, with rare failures": (one_of({0.9: 0.45, 0.8: 0.45, 0: 0.1}), 0.765, (0, 1)),
    "no difference": (one_of({-1: 0.1, 0: 0.8, 1: 0.1}), 0, (-1, 1)),
    "a rare loss": (one_of({-1: 0.12, 0: 0.88}), -0.12, (-1, 1)),
    "ratings": (one_of({1: 0.1, 3: 0.2, 4: 0.4, 5: 0.3}), 3.8, None),
    "skewed lengths": (lambda draw: round(draw.expovariate(1 / 20)), 20, None),
}


@pytest.mark.parametrize("rows", [5, 20])
@pytest.mark.parametrize("name", POPULATIONS)
def test_the_interval_holds_the_true_mean_19_times_in_20(name, rows):
    value, truth, bounds = POPULATIONS[name]
    draw, worked_out = random.Random(1), cache(estimate)
    samples = Counter(
        tuple(sorted(value(draw) for _ in range(rows))) for _ in range(300)
    )
    found = {sample: worked_out(sample, bounds) for sample in samples}
    held = sum(n for s, n in samples.items() if found[s].low <= truth <= found[s].high)
    assert held >= 0.95 * 300


def test_it_is_not_much_wider_than_it_must_be():
    draw = random.Random(1)
    _, low, high = estimate([draw.gauss(0.5, 0.1) for _ in range(2000)], (0, 1))
    assert high - low < 1.15 * 2 * 1.96 * 0.1 / math.sqrt(2000)


def test_too_few_rows_give_no_interval_or_a_wide_one():
    assert estimate([], (0, 1)) == (None, None, None)
    assert estimate([7], None) == (7, None, None)
    assert estimate([6, 8], None).high > 7 + 12.706  # Student's interval

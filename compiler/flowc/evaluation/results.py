"""What each run scored, and what that comes to for each variant."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flowc.evaluation.intervals import Estimate, estimate
from flowc.evaluation.plan import BASE, Plan
from flowc.rows.running import Ending
from flowc_runtime.definitions.usage import Usage


class Scored(NamedTuple):
    value: float | None
    """None if the score itself failed, which says nothing of the run."""
    note: str = ""
    classes: tuple[str, str | None] | None = None
    """For a confusion matrix: the label, and the answer if there was one."""


class Sample(NamedTuple):
    """One run of one variant for one row."""

    ending: Ending
    scores: dict[str, Scored]
    usage: Usage
    seconds: float


RowSamples = Mapping[str, Sequence[Sample]]
"""By variant."""


def row_value(samples: Sequence[Sample], score: str) -> float | None:
    """Repeats of a row are no further rows: they only make its own value surer."""
    values = [v for sample in samples if (v := sample.scores[score].value) is not None]
    return math.fsum(values) / len(values) if values else None


@dataclass
class ScoreSummary:
    by_line: dict[int, float] = field(default_factory=dict)
    estimate: Estimate = field(default_factory=Estimate)
    unscored: int = 0
    """The rows for which the score failed, in any sample."""
    at_worst: float = 0.0
    """The sum over the rows, with a 0 for each sample that has no value."""
    first_fault: str = ""
    confusion: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    difference: Estimate = field(default_factory=Estimate)
    """From `base`, row by row."""
    better: int = 0
    worse: int = 0


@dataclass
class VariantSummary:
    name: str
    scores: dict[str, ScoreSummary]
    rows: int = 0
    runs: int = 0
    failed: int = 0
    """Rows, as are the next two."""
    incomplete: int = 0
    warned: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0

    def add(self, line: int, samples: Sequence[Sample]) -> None:
        endings = [sample.ending for sample in samples]
        self.rows = self.rows + 1
        self.runs = self.runs + len(samples)
        self.failed += any(not e.has_result for e in endings)
        self.incomplete += any(e.status == "incomplete" for e in endings)
        self.warned += any(e.status == "completed" and e.warnings for e in endings)
        for sample in samples:
            self.usage += sample.usage
            self.seconds += sample.seconds
        for name, summary in self.scores.items():
            if (value := row_value(samples, name)) is not None:
                summary.by_line[line] = value
            scored = [sample.scores[name] for sample in samples]
            summary.at_worst += math.fsum(s.value or 0 for s in scored) / len(scored)
            summary.confusion.update(each.classes for each in scored if each.classes)
            if faults := [each.note for each in scored if each.value is None]:
                summary.unscored += 1
                summary.first_fault = summary.first_fault or f"line {line}: {faults[0]}"


@dataclass
class Summary:
    variants: dict[str, VariantSummary]
    shares: set[str]
    """The scores whose values all lie between 0 and 1."""
    unmet: dict[str, str]
    """By score, how `base` misses what is required."""


def summarise(plan: Plan, rows: Iterable[tuple[int, RowSamples]]) -> Summary:
    variants = {
        v.name: VariantSummary(v.name, {name: ScoreSummary() for name in v.scores})
        for v in plan.variants
    }
    for line, by_variant in rows:
        for name, samples in by_variant.items():
            variants[name].add(line, samples)
    shares = set()
    for name, base in variants[BASE].scores.items():
        every = [variant.scores[name] for variant in variants.values()]
        if is_share := all(0 <= v <= 1 for s in every for v in s.by_line.values()):
            shares.add(name)
        for own in every:
            own.estimate = estimate(
                [*own.by_line.values()], (0, 1) if is_share else None
            )
            if own is not base:
                _compare(own, base, is_share)
    unmet = {
        name: why
        for name, least in plan.require.items()
        if (why := _shortfall(variants[BASE], name, least))
    }
    return Summary(variants, shares, unmet)


def _compare(own: ScoreSummary, base: ScoreSummary, is_share: bool) -> None:
    both = own.by_line.keys() & base.by_line.keys()
    changes = [own.by_line[line] - base.by_line[line] for line in sorted(both)]
    own.difference = estimate(changes, (-1, 1) if is_share else None)
    own.better = sum(change > 1e-9 for change in changes)
    own.worse = sum(change < -1e-9 for change in changes)


def _shortfall(base: VariantSummary, name: str, least: float) -> str:
    """Rows without a score must not be what lets it pass."""
    score = base.scores[name]
    if (mean := score.estimate.mean) is None:
        return f"{name} has no value for any row, and {least:g} is required"
    if mean < least - 1e-9:
        return f"{name} is {mean:.4g}, and {least:g} is required"
    if score.at_worst / base.rows < min(least, mean) - 1e-9:
        return (
            f"{name} has no value for {score.unscored:,} of {base.rows:,} rows, so it is not "
            f"shown to reach {least:g}"
        )
    return ""

"""An evaluation as one page. All text reaches it through Jinja's escaping."""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from flowc.diagnostics import clipped, counted
from flowc.evaluation import charts, printing
from flowc.evaluation.plan import BASE, Plan
from flowc.evaluation.results import RowSamples, Sample, Summary, row_value
from flowc.evaluation.scores import ExpressionScore
from flowc.project.loading import BadUse
from flowc.project.pages import asset, html_environment, may_replace, write_page
from flowc.project.visits import Trace, Visit
from flowc.rows.data_files import Row
from flowc.rows.progress import duration
from flowc.rows.running import Job
from flowc_runtime.durable.store.batch import BatchFile

MARK = "<!doctype html>\n<!-- Written by flowc eval. -->"
_MOST_CHANGED, _MOST_WORST, _MOST_STEPS, _MOST_TEXT = 50, 10, 40, 4000


class Source(NamedTuple):
    spec: Path
    plan: Plan
    summary: Summary
    repeat: int
    total: int
    """How many rows the data has."""
    job: Job


class Shown(NamedTuple):
    row: Row
    samples: RowSamples


@dataclass
class _Top:
    """Keeps the rows with the highest ranks, and counts them all."""

    size: int
    count: int = 0
    _heap: list[tuple[tuple[float, ...], int, Shown]] = field(default_factory=list)

    def add(self, rank: tuple[float, ...], shown: Shown) -> None:
        self.count += 1
        push = heapq.heappush if len(self._heap) < self.size else heapq.heappushpop
        push(self._heap, (rank, -shown.row.line, shown))

    @property
    def rows(self) -> list[Shown]:
        return [shown for *_, shown in sorted(self._heap, reverse=True)]


def check_target(target: Path) -> None:
    if not may_replace(target, MARK):
        raise BadUse(
            f"{target} is not a page that `flowc eval` wrote, so it is left alone. "
            "Move it, or choose another path with `--html`."
        )


def write(
    target: Path,
    source: Source,
    rows: Iterable[tuple[Row, RowSamples]],
    file: BatchFile,
) -> None:
    write_page(target, _page(source, rows, file))


def _page(
    source: Source,
    rows: Iterable[tuple[Row, RowSamples]],
    file: BatchFile,
) -> str:
    summary, plan = source.summary, source.plan
    variants = list(summary.variants.values())
    changed, worst = _notable(summary, rows)

    def steps(sample: Sample) -> list[Visit]:
        run = file.find(sample.ending.run_id)
        return list(Trace(run.events() if run else None).walk())

    def text(value: Any, most: int = _MOST_TEXT) -> str:
        whole = (
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        )
        return clipped(source.job.setup.secrets.mask(whole), most)

    def bars(score: str) -> charts.Axis:
        estimates = (variant.scores[score].estimate for variant in variants)
        return charts.score_axis(estimates, score in summary.shares, charts.BAR)

    environment = html_environment()
    environment.filters |= {
        "text": text,
        "steps": steps,
        "counted": counted,
        "duration": duration,
        "figure": printing.figure,
        "interval": printing.interval,
        "of_rows": printing.of_rows,
        "verdict": printing.verdict,
        "cost": printing.cost,
        "grouped": "{:,.0f}".format,
        "value": row_value,
        "poorest": _poorest,
    }
    first = next(iter(plan.columns.columns.values()))
    return environment.get_template("eval.html.jinja").render(
        mark=Markup(MARK),
        style=asset("eval.css"),
        source=source,
        plan=plan,
        summary=summary,
        variants=variants,
        written=datetime.now(UTC).astimezone(),
        caveats=list(printing.caveats(summary)),
        bars={score: bars(score) for score in plan.definitions},
        plots={
            score: charts.plot(score, variants, score in summary.shares)
            for score in plan.definitions
        },
        matrices=[
            (name, variant.name, charts.matrix(own, sides.options))
            for name in plan.definitions
            for variant in plan.variants
            if isinstance(score := variant.scores[name], ExpressionScore)
            if (sides := score.classification)
            if (own := summary.variants[variant.name].scores[name]).confusion
        ],
        changed=changed,
        worst=worst,
        gist=first.name,
        most_steps=_MOST_STEPS,
    )


def _notable(
    summary: Summary, rows: Iterable[tuple[Row, RowSamples]]
) -> tuple[dict[str, _Top], dict[str, _Top]]:
    """By variant, the rows whose scores differ from `base`'s, and its worst rows."""
    changed = {name: _Top(_MOST_CHANGED) for name in summary.variants if name != BASE}
    worst = {name: _Top(_MOST_WORST) for name in summary.variants}
    ranges: dict[str, tuple[float, float]] = {}
    for score in summary.variants[BASE].scores:
        own = (variant.scores[score].by_line for variant in summary.variants.values())
        values = [0.0, *(value for by_line in own for value in by_line.values())]
        most = 1.0 if score in summary.shares else max(values)
        ranges[score] = most, (most - min(values)) or 1.0

    def shortfalls(samples: Sequence[Sample]) -> dict[str, float]:
        found = {score: row_value(samples, score) for score in ranges}
        return {
            score: (ranges[score][0] - value) / ranges[score][1]
            for score, value in found.items()
            if value is not None
        }

    for row, by_variant in rows:
        shown = Shown(row, by_variant)
        base = shortfalls(by_variant[BASE])
        for name, samples in by_variant.items():
            short = shortfalls(samples)
            moves = [short[score] - base[score] for score in short.keys() & base.keys()]
            if any(abs(move) > 1e-9 for move in moves):
                changed[name].add((max(map(abs, moves)), sum(moves)), shown)
            failed = sum(not sample.ending.has_result for sample in samples)
            flawed = sum(map(_is_flawed, samples))
            if flawed or any(short.values()):
                worst[name].add((failed, sum(short.values()), flawed), shown)
    return changed, worst


def _is_flawed(sample: Sample) -> bool:
    unscored = any(scored.value is None for scored in sample.scores.values())
    return unscored or bool(sample.ending.remark)


def _poorest(samples: list[Sample]) -> Sample:
    def merit(sample: Sample) -> tuple[bool, float, bool]:
        total = sum(scored.value or 0 for scored in sample.scores.values())
        return sample.ending.has_result, total, not _is_flawed(sample)

    return min(samples, key=merit)

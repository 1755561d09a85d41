"""An evaluation's results, for a terminal and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from flowc.diagnostics import counted
from flowc.evaluation.intervals import Estimate
from flowc.evaluation.plan import BASE
from flowc.evaluation.results import ScoreSummary, Summary, VariantSummary
from flowc.project.tables import table
from flowc.rows.progress import duration
from flowc_runtime.cli.follow import usage_json
from flowc_runtime.cli.streams import one_line
from flowc_runtime.definitions.usage import Usage, format_cost


def figure(value: float | None, signed: bool = False) -> str:
    if value is None:
        return "none"
    places = 3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0
    sign = "+" if signed else ""
    # Adding 0.0 turns -0.0 into 0.0.
    return f"{round(value, places) + 0.0:{sign},.{places}f}"


def interval(found: Estimate, signed: bool = False) -> str:
    if found.low is None:
        return "" if found.mean is None else "too few rows"
    return f"{figure(found.low, signed)} to {figure(found.high, signed)}"


def of_rows(score: ScoreSummary, rows: int) -> str:
    """Beside a mean that leaves some rows out."""
    scored = len(score.by_line)
    return f" ({scored:,} of {rows:,} rows)" if 0 < scored < rows else ""


def verdict(score: ScoreSummary) -> str:
    """Only an interval that leaves out 0 shows a difference."""
    _, low, high = score.difference
    if low is None or high is None:
        return ""
    if not (score.better or score.worse):
        return "same on every row"
    return "higher" if low > 0 else "lower" if high < 0 else "could be chance"


def cost(variant: VariantSummary) -> str:
    total = variant.usage.cost_usd
    return "unknown" if total is None else format_cost(total / variant.runs)


def as_text(summary: Summary) -> str:
    variants = summary.variants.values()

    scores = [["SCORE", "VARIANT", "MEAN", "95% INTERVAL"]]
    if len(variants) > 1:
        scores[0] += ["VS BASE", "95% INTERVAL", ""]
    for name in summary.variants[BASE].scores:
        for variant in variants:
            own = variant.scores[name]
            row = [
                name,
                variant.name,
                figure(own.estimate.mean) + of_rows(own, variant.rows),
                interval(own.estimate),
            ]
            if variant.name != BASE:
                change = own.difference
                row += [figure(change.mean, True), interval(change, True), verdict(own)]
            scores.append(row)
    runs = [
        ["VARIANT", "ROWS", "FAILED", "CALLS/ROW", "TOKENS/ROW", "COST/ROW", "TIME/ROW"]
    ]
    runs += (
        [
            variant.name,
            f"{variant.rows:,}",
            f"{variant.failed:,}",
            f"{variant.usage.model_calls / variant.runs:.1f}",
            f"{variant.usage.total_tokens / variant.runs:,.0f}",
            cost(variant),
            duration(variant.seconds / variant.runs),
        ]
        for variant in variants
    )
    parts = [_table(scores), _table(runs), "\n".join(map(_line, caveats(summary)))]
    return "\n\n".join(filter(None, parts))


def caveats(summary: Summary) -> Iterator[str]:
    """All that the means alone would hide."""
    for variant in summary.variants.values():
        if variant.incomplete:
            rows = counted(variant.incomplete, "row")
            yield f"{variant.name}: {rows} ended incomplete, and scored on that result."
        if variant.warned:
            yield f"{variant.name}: {counted(variant.warned, 'row')} had warnings."
        for name, score in variant.scores.items():
            if score.unscored:
                yield (
                    f"{variant.name}: {name} could not be scored for "
                    f"{counted(score.unscored, 'row')}, first on {score.first_fault}"
                )


def as_json(summary: Summary, paid: Usage) -> dict[str, Any]:
    variants = {name: _variant(each) for name, each in summary.variants.items()}
    return {"variants": variants, "unmet": [*summary.unmet], "paid": usage_json(paid)}


def _variant(variant: VariantSummary) -> dict[str, Any]:
    scores = variant.scores.items()
    data = {
        "rows": variant.rows,
        "failed": variant.failed,
        "incomplete": variant.incomplete,
        "withWarnings": variant.warned,
        "scores": {name: score.estimate._asdict() for name, score in scores},
        "unscored": {name: score.unscored for name, score in scores if score.unscored},
        "usage": usage_json(variant.usage),
        "seconds": round(variant.seconds, 3),
    }
    if variant.name != BASE:
        data["differences"] = {n: score.difference._asdict() for n, score in scores}
    return data


def _table(rows: Sequence[Sequence[str]]) -> str:
    return table([[one_line(cell, 60) for cell in row] for row in rows])


def _line(text: str) -> str:
    return one_line(text, 300)

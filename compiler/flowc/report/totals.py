"""What each agent, and each round, took of the run's time and money."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from flowc.report.timeline import Row
from flowc_runtime.definitions.usage import Usage, exact_dollars


@dataclass
class Total:
    name: str
    anchor: str
    about: str
    seconds: float | None
    usage: Usage


def by_agent(rows: Iterable[Row], whole: Usage) -> list[Total]:
    """No call counts twice, so these add up to `whole`."""
    turns: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.own_usage.model_calls or (row.visit.kind == "agent" and not row.items):
            turns[row.visit.step].append(row)
    totals = [
        Total(
            name,
            own[0].anchor,
            f"{len(own):,}",
            sum(row.seconds for row in own),
            sum((row.own_usage for row in own), Usage()),
        )
        for name, own in turns.items()
    ]
    shown = sum((total.usage for total in totals), Usage())
    if whole.model_calls > shown.model_calls:
        name = "Replies that a resume did not use"
        totals.append(Total(name, "", "", None, _less(whole, shown)))
    return totals


def by_round(rows: Iterable[Row]) -> list[Total]:
    rounds: dict[tuple[Row | None, int], list[Row]] = defaultdict(list)
    for row in rows:
        if row.round:
            rounds[row.parent, row.round].append(row)
    return [
        Total(
            f"Round {number}" + (f" of {team.title}" if team else ""),
            own[0].anchor,
            ", ".join(dict.fromkeys(row.visit.name for row in own)),
            max(row.end for row in own) - own[0].visit.start,
            sum((row.usage for row in own), Usage()),
        )
        for (team, number), own in rounds.items()
    ]


def _less(whole: Usage, part: Usage) -> Usage:
    cost = None
    if whole.cost_usd is not None and part.cost_usd is not None:
        cost = exact_dollars(whole.cost_usd - part.cost_usd)
    return Usage(
        whole.model_calls - part.model_calls,
        whole.input_tokens - part.input_tokens,
        whole.output_tokens - part.output_tokens,
        whole.cached_tokens - part.cached_tokens,
        cost,
    )

"""A row for each visit, with its place in time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from flowc.project.recorded import Recorded
from flowc.project.visits import Visit
from flowc.report.activities import Activity, activities, usage_in
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage

TICKS = 4
_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


@dataclass
class Row:
    visit: Visit
    anchor: str
    name: str
    depth: int
    state: str
    """`completed`, `failed`, `waiting`, `running` or `stopped`."""
    end: float
    activities: list[Activity]
    usage: Usage
    """With that of all that lies inside it."""
    instructions: str = ""
    sees_upstream: bool = False
    """Whether earlier answers are known to have been sent along with its prompt."""

    def count(self, kind: str) -> int:
        return sum(activity.kind == kind for activity in self.activities)


def rows_of(run: Recorded) -> dict[Visit, Row]:
    rows: dict[Visit, Row] = {}
    total = length(run)
    asked = {
        run.trace.at(StepKey.parse(question.key)) for question in run.info.questions
    }
    for number, visit in enumerate(run.trace.walk(), start=1):
        state, inside = str(visit.status), list(visit.walk())
        end = visit.end
        if end is None:
            state, end = "running" if run.info.status == "running" else "stopped", total
            if run.info.status == "waiting" and asked.intersection(inside):
                state, end = "waiting", _last_moment(inside)
        name = visit.name + f" #{visit.number}" * (visit.number > 1)
        kinds = ("model_replied", "reply_lost")
        replies = (e for one in inside for kind in kinds for e in one.of_type(kind))
        rows[visit] = Row(
            visit,
            f"step-{number}",
            name if visit.item is None else f"item {visit.item + 1}",
            rows[visit.parent].depth + 1 if visit.parent else 0,
            state,
            end,
            list(activities(visit, run)),
            sum(map(usage_in, replies), Usage()),
        )
    return rows


def length(run: Recorded) -> float:
    own = (event.elapsed for event in run.trace.events)
    return max([_last_moment(run.trace.walk()), *own])


def axis(seconds: float) -> float:
    """The least length, of at least this, that has round ticks."""
    tick = max(seconds, 0.004) / TICKS
    unit = 60 if tick >= 60 else 1
    power = unit * 10.0 ** math.floor(math.log10(tick / unit))
    return TICKS * power * next((r for r in _ROUND if r * power >= tick), 10)


def most_at_once(rows: Iterable[Row]) -> int:
    leaves = [row for row in rows if not row.visit.children]
    changes = [(row.visit.start, 1) for row in leaves]
    changes += ((row.end, -1) for row in leaves)
    return max(accumulate(change for _, change in sorted(changes)), default=0)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 119.5:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min" + f" {rest} s" * bool(rest)


def _last_moment(visits: Iterable[Visit]) -> float:
    moments = (
        moment
        for visit in visits
        for moment in (visit.start, visit.end or 0, *(e.elapsed for e in visit.events))
    )
    return max(moments, default=0)

"""A row for each visit, with its place in time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from flowc.project.recorded import Recorded
from flowc.project.visits import Visit
from flowc.report.activities import Activity, activities, usage_in
from flowc.report.requests import Requests
from flowc.report.routes import Condition, in_words
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage

TICKS = 4
_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


@dataclass(eq=False)
class Row:
    visit: Visit
    anchor: str
    name: str
    parent: Row | None = field(repr=False)
    state: str
    """`completed`, `failed`, `waiting`, `running` or `stopped`."""
    end: float
    activities: list[Activity]
    own_usage: Usage
    usage: Usage
    """With that of all that lies inside it."""
    round: int = 0
    """The round of its team that it is a step of, if any."""
    conditions: list[Condition] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def title(self) -> str:
        """Its name, after those of the rows that it lies in."""
        return f"{self.parent.title} › {self.name}" if self.parent else self.name

    @property
    def seconds(self) -> float:
        return self.end - self.visit.start

    @property
    def items(self) -> int:
        return sum(child.is_item for child in self.visit.children)

    @property
    def went_to(self) -> list[str]:
        targets = dict.fromkeys(e["to"] for e in self.visit.of_type("route_chosen"))
        reasons = {one.target: one.reason for one in self.conditions if one.reason}
        return [
            in_words(to) + (f", as {reasons[to]}" if to in reasons else "")
            for to in targets
        ]

    @property
    def troubles(self) -> list[str]:
        found = (activity.trouble for activity in self.activities)
        return list(dict.fromkeys(filter(None, found)))

    def count(self, kind: str) -> int:
        return sum(activity.kind == kind for activity in self.activities)


def rows_of(run: Recorded, requests: Requests) -> dict[Visit, Row]:
    rows: dict[Visit, Row] = {}
    total = length(run)
    asked = {
        run.trace.at(StepKey.parse(question.key)) for question in run.info.questions
    }
    for number, visit in enumerate(run.trace.walk(), start=1):
        state = str(visit.status)
        inside = list(visit.walk())
        end = visit.end
        if end is None:
            state = "running" if run.info.status == "running" else "stopped"
            end = total
            if run.info.status == "waiting" and asked.intersection(inside):
                state = "waiting"
                end = _last_moment(inside)
        name = f"{visit.name} #{visit.number}" if visit.number > 1 else visit.name
        rows[visit] = Row(
            visit,
            f"step-{number}",
            name if visit.item is None else f"item {visit.item + 1}",
            rows[visit.parent] if visit.parent else None,
            state,
            end,
            list(activities(visit, run, requests)),
            _usage(visit),
            sum(map(_usage, inside), Usage()),
        )
    _number_rounds([rows[visit] for visit in run.trace.top], run.has_result)
    for visit in rows:
        inner = [rows[child] for child in visit.children if not child.is_item]
        _number_rounds(inner, visit.status == "completed")
    return rows


def _usage(visit: Visit) -> Usage:
    replies = visit.of_type("model_replied") + visit.of_type("reply_lost")
    return sum(map(usage_in, replies), Usage())


def _number_rounds(steps: list[Row], has_result: bool) -> None:
    """A team's last step writes its result, and is in no round."""
    number = 0
    for row in steps[:-1] if has_result else steps:
        for started in row.visit.of_type("round_started"):
            number = started["round"]
        row.round = number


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
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


def _last_moment(visits: Iterable[Visit]) -> float:
    moments = (
        moment
        for visit in visits
        for moment in (visit.start, visit.end or 0, *(e.elapsed for e in visit.events))
    )
    return max(moments, default=0)

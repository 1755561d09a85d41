"""Whether a list of steps is an order in which a run could have gone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from flowc.project.visits import Trace, Visit


def listed_visits(
    trace: Trace, names: Collection[str], left_out: Collection[Visit | None]
) -> list[Visit]:
    """The finished visits that a list with these names speaks of.

    It speaks of a sub-workflow's steps, or an agent's delegates, only if it names one.
    It may then leave out the sub-workflow or the agent itself.
    """
    opened = {name[:at] for name in names for at, c in enumerate(name) if c == "/"}
    return [
        visit
        for visit in trace.walk()
        if visit.status != "unfinished"
        and not visit.is_item
        and visit not in left_out
        and (visit.owner is None or visit.owner.step in opened)
        and (visit.step in names or visit.step not in opened)
    ]


def closest_order(visits: Sequence[Visit], names: Sequence[str]) -> list[str]:
    """A true order of the visits, which is `names` if that is one."""
    counted = set(visits)
    needs = {visit: set(_preceding(visit, counted)) for visit in visits}
    waiting: dict[str, list[Visit]] = defaultdict(list)
    for visit in visits:
        waiting[visit.step].append(visit)
    placed: dict[Visit, None] = {}
    for name in names:
        ready = (visit for visit in waiting[name] if needs[visit] <= placed.keys())
        if chosen := next(ready, None):
            waiting[name].remove(chosen)
            placed[chosen] = None
        else:
            break
    return [visit.step for visit in placed | dict.fromkeys(visits)]


def _preceding(visit: Visit, counted: Collection[Visit]) -> Iterator[Visit]:
    """The nearest counted visits that had to end before this one could start."""
    waiting = [visit]
    seen = set[Visit]()
    while waiting:
        later = waiting.pop()
        while not later.after and later.parent:
            later = later.parent
        for earlier in (one for one in later.after if one not in seen):
            seen.add(earlier)
            yield from (inner for inner in earlier.walk() if inner in counted)
            if earlier not in counted:
                waiting.append(earlier)

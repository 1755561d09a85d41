"""A delegate that is asked again after it failed repeats no call that acted.

A model rewords its request, so the next one counts as a retry whatever it says.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from flowc_runtime.core.effects import Effect, acts
from flowc_runtime.core.keys import StepKey
from flowc_runtime.durable.policy import Attempt, Records
from flowc_runtime.durable.records import Record


class FailedRequests:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._within: defaultdict[Attempt, list[StepKey]] = defaultdict(list)
        self._before: dict[StepKey, tuple[StepKey, ...]] = {}

    def note_request(self, visit: StepKey) -> None:
        """Requests of one reply are separate work, so later failures do not count."""
        if failed := self._within.get(visit.visits[:-1]):
            self._before[visit] = tuple(failed)

    def note_failure(self, visit: StepKey) -> None:
        for depth in range(1, len(visit.visits)):
            self._within[visit.visits[:depth]].append(visit)

    def made_already(self, effect: Effect[Any]) -> Record | None:
        """The same call of a failed request, if no other request has taken it over."""
        if not (self._before and acts(effect)):
            return None
        for visit in effect.key.enclosing():
            if not (failed := self._before.get(visit)):
                continue
            calls = self._records.same_calls(effect, within=visit.visits[:-1])
            left = [r for r in calls if any(map(r.key.is_within, failed))]
            taken = {r.copy_of for r in calls if r not in left}
            if free := [r for r in left if (r.copy_of or r.id) not in taken]:
                return min(free, key=lambda record: (record.is_unknown, record.id))
        return None

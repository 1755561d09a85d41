"""Keeps a run's events with their times, so that a replay does not change them."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import count

from flowc_runtime import events
from flowc_runtime.core.digests import digest
from flowc_runtime.core.errors import FlowError
from flowc_runtime.core.keys import StepKey
from flowc_runtime.durable.storage import EventRow

_WRITE_AFTER_SECONDS = 0.2
_NO_COST = ', "cached_tokens": 0, "cost_usd": null}'
"""No part of an event's identity, so that a reply which 0.1 stored keeps its time."""


class EventLog:
    """An event that an earlier attempt had keeps its time, unless it is new work."""

    def __init__(
        self,
        earlier: Mapping[str, tuple[float, float]],
        attempt: int,
        write: Callable[[], None],
    ) -> None:
        """Events ride along with other writes. `write` is called if none comes soon."""
        self._earlier, self._attempt, self._write = earlier, attempt, write
        before = max((elapsed for _, elapsed in earlier.values()), default=0)
        self._zero = time.monotonic() - before
        self._repeats: Counter[str] = Counter()
        self._positions = count()
        self.unwritten: list[EventRow] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._replayed: set[str] = set()
        self._renewed = {""}
        self._backdated: defaultdict[str, list[EventRow]] = defaultdict(list)

    def hear(self, event: events.Event) -> None:
        """Takes events whose secrets are masked."""
        if isinstance(event, events.Streamed):
            return
        # `as_json` would copy it all.
        text = json.dumps({"type": event.type, **vars(event)}, default=asdict)
        self._repeats[content := digest(text.replace(_NO_COST, "}"))] += 1
        identity = f"{content}.{self._repeats[content]}"
        times = time.time(), time.monotonic() - self._zero
        row = EventRow(identity, self._attempt, next(self._positions), *times, text)
        place = getattr(event, "place", "")
        if first := self._earlier.get(identity):
            if place not in self._renewed or isinstance(event, events.RunStarted):
                self._backdated[place].append(row)
                row = row._replace(time=first[0], elapsed=first[1])
        elif self._earlier:
            self._renewed.add(place)
        self.unwritten.append(row)
        if not self._alarm:
            loop = asyncio.get_running_loop()
            self._alarm = loop.call_later(_WRITE_AFTER_SECONDS, self._write_now)

    def replayed(self, key: StepKey) -> None:
        self._replayed.update(_places(key))

    def performed(self, key: StepKey) -> None:
        """A step of which nothing was replayed has started anew after all."""
        if self._earlier:
            for place in _places(key):
                self._renewed.add(place)
                if place not in self._replayed:
                    self.unwritten += self._backdated.pop(place, ())

    def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _write_now(self) -> None:
        self._alarm = None
        # The events are kept for the next write, whose caller can report the fault.
        with suppress(FlowError):
            self._write()


def _places(key: StepKey) -> list[str]:
    return [key.text, *(scope.text for scope in key.enclosing())]

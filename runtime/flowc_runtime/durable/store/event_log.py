"""Keeps a run's events with their times, so that a replay does not change them."""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from typing import Any

from flowc_runtime.core.digests import digest
from flowc_runtime.durable.store.database import Database, EventRow, StoreError

_WRITE_AFTER_SECONDS = 0.2
_SCOPE_END = re.compile(r"[/:\[~]|$")


class Journal:
    """An event that an earlier sitting had keeps its time, unless it is new work."""

    def __init__(self, database: Database, sitting: int) -> None:
        self._database, self._sitting = database, sitting
        self._earlier = database.event_times()
        before = max((elapsed for _, elapsed in self._earlier.values()), default=0)
        self._zero = time.monotonic() - before
        self._repeats: Counter[str] = Counter()
        self._positions = count()
        self._unwritten: list[EventRow] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._replayed: set[str] = set()
        self._renewed = {""}
        self._backdated: defaultdict[str, list[EventRow]] = defaultdict(list)

    def add(self, event: dict[str, Any]) -> None:
        text = json.dumps(event, default=asdict)
        self._repeats[content := digest(text)] += 1
        identity = f"{content}.{self._repeats[content]}"
        times = time.time(), time.monotonic() - self._zero
        row = EventRow(identity, self._sitting, next(self._positions), *times, text)
        place = event.get("place", "")
        if first := self._earlier.get(identity):
            if place not in self._renewed or event["type"] == "run_started":
                self._backdated[place].append(row)
                row = row._replace(time=first[0], elapsed=first[1])
        elif self._earlier:
            self._renewed.add(place)
        self._unwritten.append(row)
        if not self._alarm:
            loop = asyncio.get_running_loop()
            self._alarm = loop.call_later(_WRITE_AFTER_SECONDS, self._write_now)

    def replayed(self, key: str) -> None:
        self._replayed.update(_scopes(key))

    def performed(self, key: str) -> None:
        """A step of which nothing was replayed has started anew after all."""
        if self._earlier:
            for scope in _scopes(key):
                self._renewed.add(scope)
                if scope not in self._replayed:
                    self._unwritten += self._backdated.pop(scope, ())

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[Database]:
        """Events ride along with other writes."""
        with self._database.transaction(durable=durable):
            self._database.put_events(self._unwritten)
            yield self._database
        self._unwritten.clear()

    def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _write_now(self) -> None:
        self._alarm = None
        # The events are kept for the next write, whose caller can report the fault.
        with suppress(StoreError), self.transaction():
            pass


def _scopes(key: str) -> list[str]:
    return [key[: end.start()] for end in _SCOPE_END.finditer(key) if end.start()]

"""One trace for a run, whichever workers it moves between."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from flowc_runtime import events
from flowc_runtime.durable.storage import EventRow
from flowc_runtime.live import Setup
from flowc_runtime.temporal.stored_run import event_of
from flowc_runtime.tracing.spans import Spans


class SavedSpans:
    """Makes spans of the events that are saved, so that no other attempt sends them."""

    def __init__(self, setup: Setup, trace: str, sent: Collection[str]) -> None:
        """`sent` are the identities of the events that the trace already has."""
        self._sent, self._position = set(sent), -1
        self._time, self._is_replayed = 0, False
        self._spans = Spans(
            setup,
            clock=lambda: self._time,
            is_replaying=lambda: self._is_replayed,
            seed=trace,
        )

    def hear(self, rows: Sequence[EventRow]) -> None:
        for row in rows:
            if row.position <= self._position:  # Only its time was corrected.
                continue
            self._position, self._time = row.position, int(row.time * 1e9)
            self._is_replayed = row.identity in self._sent
            event = event_of(row)
            waits = isinstance(event, events.RunCompleted) and event.status == "waiting"
            if event and not waits:
                self._spans(event)

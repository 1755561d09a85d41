"""Explaining why calls wait for a provider, without a line for each of them."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.keys import StepKey

REPEAT_SECONDS = 10.0

_CAUSES = {
    "rate_limit": "the rate limit of {}",
    "requests_per_minute": "limits.requestsPerMinute",
    "outage": "the provider of {} to come back",
}


def cause(event: events.ModelWaiting) -> str:
    return _CAUSES[event.reason].format(event.model)


def forget_within(scope: str, by_place: dict[str, Any]) -> None:
    """The steps and calls that a failure cancels report nothing themselves."""
    key = StepKey.parse(scope)
    for place in list(by_place):
        if StepKey.parse(place).is_within(key):
            del by_place[place]


class Waits:
    def __init__(self) -> None:
        self._causes: dict[str, str] = {}
        """By the place of each call that waits."""
        self._told: dict[str, float] = {}

    def hear(self, event: events.Event) -> None:
        match event:
            case events.ModelWaiting():
                self._causes[event.place] = cause(event)
            case events.ModelResumed() | events.ModelFailed():
                self._causes.pop(event.place, None)
            case events.StepFailed() | events.ItemFailed() | events.StepRetried():
                forget_within(event.place, self._causes)

    def summary(self) -> str:
        return "; ".join(
            f"{count} {'call waits' if count == 1 else 'calls wait'} for {why}"
            for why, count in Counter(self._causes.values()).items()
        )

    def news(self, event: events.ModelRetried | events.ModelWaiting) -> str | None:
        """What to print, unless the like of it was printed a moment ago."""
        if isinstance(event, events.ModelRetried):
            # The server's own words, in brackets, often differ from call to call.
            topic = event.error.partition("(")[0]
            line = f"trying again in {event.wait_seconds:.1f}s: {event.error}"
        else:
            topic, line = cause(event), ""
        now = time.monotonic()
        if now < self._told.get(topic, now):
            return None
        self._told[topic] = now + REPEAT_SECONDS
        return line or self.summary()

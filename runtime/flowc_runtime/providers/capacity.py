"""An estimate of what a provider will take, learned from its 429s and its headers.

A 429 seldom says which limit was hit. One that comes with more requests in flight than
have ever succeeded together is put down to a limit on concurrency, and any other to a
limit on rate. Both estimates loosen as time passes, to find what is really allowed,
and so lapse by themselves.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

from flowc_runtime.providers.rate_limit_headers import Quota

_NEVER = -math.inf
_FIRST_PROBE, _LATEST_PROBE = 0.3, 16.0
"""Seconds after a 429 until one more request than before may be in flight."""
_SOONEST_DOUBLING, _LATEST_DOUBLING = 1.5, 6.0
"""Seconds after a 429 until the pace has doubled. It quickens slowly at first, and the
slower the longer it has been measured."""
_FIRST_INTERVAL, _LONGEST_INTERVAL = 0.05, 2.0
_SAMPLE, _HORIZON = 20, 90.0
"""A rate is measured over at least this many requests, within this many seconds."""
_OVERLAP_MARGIN = 0.05
_LEAST_PAUSE, _LONGEST_PAUSE = 0.1, 8.0
_LONGEST_QUOTA_PAUSE = 10.0
"""A reset time may be when a quota is full again, and some of it is back far sooner."""
_TRANSIT = 0.25
"""A reset time counts from when the request arrived: at most this long after it left."""


@dataclass(eq=False, slots=True)
class Permit:
    """One request in flight."""

    sent_at: float
    serial: int
    concurrency: int
    """The requests in flight when it left, itself included, less those refused since."""
    overlap_is_unsure: bool = False
    """Another ended so soon after it left that the provider may not have had both."""


@dataclass(slots=True)
class _Exhausted:
    """A time when the provider would take no more, and how many it had taken by then."""

    at: float
    accepted: int


class Capacity:
    def __init__(self) -> None:
        self.paused_until = _NEVER
        self.last_sent_at = _NEVER
        self._in_flight: set[Permit] = set()
        self._newest: Permit | None = None
        self._sent = self._refused = self._proven_concurrency = 0
        self._concurrency_limit, self._concurrency_since = 0, _NEVER
        self._probe_after = _FIRST_PROBE
        self._interval, self._interval_since = 0.0, _NEVER
        self._doubling = _SOONEST_DOUBLING
        self._exhausted: deque[_Exhausted] = deque(maxlen=4 * _SAMPLE)
        self._quota_serial = self._quota_ends_at_serial = 0
        self._quota_resets_at = _NEVER

    def next_at(self, now: float) -> float:
        """When another request may leave, as things stand."""
        at = self.paused_until
        if self._sent >= self._quota_ends_at_serial:
            at = max(at, self._quota_resets_at)
        if not self._refused:
            return at
        if (excess := len(self._in_flight) - self._concurrency_limit) >= 0:
            probe = self._probe_after * math.log2(excess + 2)
            at = max(at, self._concurrency_since + probe)
        if self.last_sent_at >= self._interval_since:
            age = (now - self._interval_since) / self._doubling
            at = max(at, self.last_sent_at + self._interval * 0.5 ** (age * age))
        return at

    def send(self, now: float) -> Permit:
        self._sent, self.last_sent_at = self._sent + 1, now
        permit = self._newest = Permit(now, self._sent, len(self._in_flight) + 1)
        self._in_flight.add(permit)
        return permit

    def release(self, permit: Permit) -> None:
        self._in_flight.discard(permit)

    def succeeded(self, permit: Permit, quota: Quota | None, now: float) -> None:
        together = permit.concurrency - permit.overlap_is_unsure
        self._proven_concurrency = max(self._proven_concurrency, together)
        if self._newest and now < self._newest.sent_at + _OVERLAP_MARGIN:
            self._newest.overlap_is_unsure = True
        if quota and permit.serial > self._quota_serial:
            self._quota_serial = permit.serial
            self._quota_ends_at_serial = permit.serial + quota.calls
            arrived = min(now, permit.sent_at + _TRANSIT)
            self._quota_resets_at = arrived + min(quota.seconds, _LONGEST_QUOTA_PAUSE)

    def refused(self, permit: Permit, wait: float | None, now: float) -> None:
        """Takes a 429, and the wait that it asks for."""
        self._in_flight.discard(permit)
        self._refused += 1
        for other in self._in_flight:
            if other.serial > permit.serial:
                other.concurrency -= 1
        self._note_exhausted(permit, now + (wait or 0))
        others = max(permit.concurrency - 1, len(self._in_flight))
        if others >= max(1, self._proven_concurrency):
            self._limit_concurrency(permit, others, wait or 0, now)
        else:
            self._limit_rate(wait, now)

    def _note_exhausted(self, permit: Permit, at: float) -> None:
        """429s with nothing accepted between them are one shortage, dated by the first."""
        accepted, times = self._sent - self._refused, self._exhausted
        while times and times[0].at < at - _HORIZON and times[0].accepted < accepted:
            times.popleft()
        if times and (accepted <= times[-1].accepted or permit.sent_at < times[-1].at):
            times[-1].accepted = accepted
        else:
            times.append(_Exhausted(at, accepted))

    def _limit_concurrency(
        self, permit: Permit, limit: int, wait: float, now: float
    ) -> None:
        if permit.sent_at >= self._concurrency_since:
            # Each time that the same limit is met, it is tried less soon.
            same = limit <= self._concurrency_limit
            later = min(max(2 * self._probe_after, 8 * wait), _LATEST_PROBE)
            self._probe_after = later if same else _FIRST_PROBE
        self.paused_until = max(self.paused_until, now + wait)
        self._concurrency_limit, self._concurrency_since = limit, self.paused_until

    def _limit_rate(self, wait: float | None, now: float) -> None:
        """Between two shortages, the provider took just what its rate allows."""
        self._probe_after = _FIRST_PROBE
        *earlier, last = self._exhausted
        enough = [e for e in earlier if last.accepted - e.accepted >= _SAMPLE]
        self._interval, self._doubling = _FIRST_INTERVAL, _SOONEST_DOUBLING
        if start := (enough[-1] if enough else earlier[0] if earlier else None):
            measured = (last.at - start.at) / max(1, last.accepted - start.accepted)
            self._interval = min(measured, _LONGEST_INTERVAL)
            span = last.at - earlier[0].at
            self._doubling = min(max(span, _SOONEST_DOUBLING), _LATEST_DOUBLING)
        # The longer a shortage lasts, the less often it is tried, whatever was said.
        backoff = min((now - last.at) / 2, _LONGEST_PAUSE)
        wait = max(backoff, wait or max(_LEAST_PAUSE, self._interval / 2))
        self.paused_until = self._interval_since = max(self.paused_until, now + wait)

"""What a provider says of its limits: how long to wait, and how much is left."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

_NUMBER = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|milli|s|m|h)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_WAIT_IN_TEXT = re.compile(
    rf"(?:try again in|retry (?:in|after)|retrydelay\W+) ?((?:{_PART.pattern})+)"
)
# The header for what is left, the one for its reset, and whether it counts tokens.
_QUOTAS = [
    (remaining.format(unit), reset.format(unit), unit == "tokens")
    for remaining, reset in (
        ("x-ratelimit-remaining-{}", "x-ratelimit-reset-{}"),
        ("anthropic-ratelimit-{}-remaining", "anthropic-ratelimit-{}-reset"),
    )
    for unit in ("requests", "tokens")
]


class Quota(NamedTuple):
    calls: int
    """How many more calls the provider will take."""
    seconds: float
    """Until it takes more than those."""


def requested_wait(headers: Mapping[str, str], error: str) -> float | None:
    """In seconds, from the headers or else from the error's text."""
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(_NUMBER, value := headers.get(name, "").strip()):
            return float(value) * seconds
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    waits = [_duration(found[1]) for found in _WAIT_IN_TEXT.finditer(error.lower())]
    return max(waits, default=None)


def quota_left(headers: Mapping[str, str], tokens_per_call: int) -> Quota | None:
    """The quota that will run out first."""
    quotas = []
    for remaining, reset, counts_tokens in _QUOTAS:
        if (left := headers.get(remaining, "")).isdecimal() and reset in headers:
            cost = max(1, tokens_per_call) if counts_tokens else 1
            quotas.append(Quota(int(left) // cost, _until(headers[reset])))
    return min(quotas, default=None)


def _until(reset: str) -> float:
    """OpenAI gives `6m0s`, Azure a number of seconds, and Anthropic a time."""
    if re.fullmatch(_NUMBER, reset):
        return float(reset)
    with suppress(ValueError):
        return datetime.fromisoformat(reset).timestamp() - time.time()
    return _duration(reset)


def _duration(text: str) -> float:
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))

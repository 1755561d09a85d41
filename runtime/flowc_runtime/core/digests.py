"""Telling whether two requests are the same, without keeping either."""

from __future__ import annotations

import hashlib
import json
from dataclasses import fields
from functools import cache
from typing import Any

from flowc_runtime.core.effects import Effect


def fingerprint(effect: Effect[Any]) -> str:
    return digest(json.dumps([type(effect).__name__, effect], default=_compared))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _compared(value: object) -> list[object]:
    kind: type = type(value)
    return [getattr(value, name) for name in _names(kind)]


@cache
def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.compare]

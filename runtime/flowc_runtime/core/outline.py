"""Digests of what a spec declares, so that an edit outdates what was recorded of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from types import CodeType, FunctionType

from pydantic import BaseModel

from flowc_runtime.core.digests import digest
from flowc_runtime.definitions.validation import strict_schema
from flowc_runtime.definitions.values import plain

_AROUND_A_STEP = ("continue_on_error", "max_visits", "retries")
"""Settings that change what follows a step's attempt, and not the attempt."""
_WRITTEN_BY_THE_SPEC = ("flow", "task")


def outline(*declared: object) -> str:
    """Steps, their settings and sub-workflows. The user's code counts by its name."""
    return digest(ascii(_data(declared)))


def function_name(function: object) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', '')}"


def _data(value: object) -> object:
    match value:
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return [_data(item) for item in value]
        case frozenset():
            return sorted(map(ascii, value))
        case Mapping():
            return {key: _data(item) for key, item in value.items()}
        case BaseModel():
            return plain(value)
        case type() if issubclass(value, BaseModel):
            return strict_schema(value)
    if not (
        is_dataclass(value) and type(value).__module__.startswith("flowc_runtime.")
    ):
        return function_name(value)
    names = (f.name for f in fields(value) if f.name not in _AROUND_A_STEP)
    return [_field(name, getattr(value, name)) for name in names]


def _field(name: str, value: object) -> object:
    if name == "plugins" and isinstance(value, Iterable):
        return [function_name(plugin) for plugin in value]
    if name in _WRITTEN_BY_THE_SPEC and isinstance(value, FunctionType):
        return _code(value.__code__, value.__globals__, set())
    return _data(value)


def _code(code: CodeType, module: dict[str, object], seen: set[str]) -> list[object]:
    """A sub-workflow's prompts stand in its function, and in those of its branches."""
    parts: list[object] = [
        _code(part, module, seen) if isinstance(part, CodeType) else _data(part)
        for part in code.co_consts
    ]
    for name in code.co_names:
        parts.append(name)
        called = module.get(name)
        if not isinstance(called, FunctionType) or name in seen:
            continue
        seen.add(name)
        if called.__globals__ is module:
            parts.append(_code(called.__code__, module, seen))
    return parts

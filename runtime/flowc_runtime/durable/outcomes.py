"""What the store and Temporal both record of an effect, and their rules for replay."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import (
    Call,
    Effect,
    FunctionCall,
    ListTools,
    Reply,
    Tool,
    ToolCall,
)
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.events import TaskRead

Outcome = dict[str, Any]

UNKNOWN_OUTCOME = (
    "Error: the run was interrupted during this call, so its outcome is unknown. "
    "It may or may not have taken effect, and it was not sent again."
)
_FIRST_TURN = re.compile(r":turn1$")


def outcome_of(effect: Effect[Any], result: Any) -> Outcome:
    if isinstance(result, Reply):
        return {"reply": asdict(result)}
    if isinstance(effect, ListTools):
        return {"tools": [asdict(tool) for tool in result]}
    return {"value": result}


def result_of(outcome: Outcome) -> Any:
    match outcome:
        case {"failure": message}:
            raise EffectFailed(message)
        case {"reply": reply}:
            calls = tuple(Call(**call) for call in reply["calls"])
            return Reply(
                **reply | {"calls": calls, "warnings": (*reply.get("warnings", ()),)}
            )
        case {"tools": tools}:
            return tuple(Tool(**tool) for tool in tools)
    return outcome["value"]


def is_outdated(outcome: Outcome, effect: Effect[Any]) -> bool:
    """Whether it is that of a function which read a task that has since changed."""
    return isinstance(effect, FunctionCall) and any(
        event["type"] == TaskRead.type and event["digest"] != digest(ascii(effect.task))
        for event in outcome.get("events", ())
    )


def to_forget(blamed: Collection[str]) -> set[str]:
    """A first call may have failed because of the tools that it was offered."""
    return {*blamed, *(_FIRST_TURN.sub(":tools", key) for key in blamed)}


def once_only(effect: Effect[Any]) -> bool:
    """Whether it is never sent again when its outcome is unknown."""
    if isinstance(effect, FunctionCall):
        return not effect.repeatable
    return isinstance(effect, ToolCall)

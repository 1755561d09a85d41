"""Effects that touch nothing and answer with samples."""

from __future__ import annotations

import asyncio
import math
import sys
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.core import effects
from flowc_runtime.core.errors import (
    DeadEnd,
    FailStepReached,
    InvalidInputs,
    RunFailed,
    TooManyVisits,
)
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.files import File, is_file_schema
from flowc_runtime.definitions.steps import DELEGATE, Hook
from flowc_runtime.definitions.text_samples import sample_text
from flowc_runtime.definitions.validation import (
    DECIMAL_PATTERN,
    strict_schema,
    validate,
)
from flowc_runtime.definitions.values import text

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

R = TypeVar("R")

TASK = "[demo] task"
_FORMATS = {"date": "2030-01-31", "date-time": "2030-01-31T09:30:00Z"}


def sample_data(schema: dict[str, Any], label: str) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return sample_data(schema["anyOf"][0], label)
    match schema.get("type"):
        case "string":
            return _sample_string(schema, f"[demo] {label}")
        case "boolean":
            return True
        case "integer" | "number" as kind:
            low = schema.get("minimum", -math.inf)
            high = schema.get("maximum", math.inf)
            value = min(max(1, low), high)
            if kind == "number":
                return value
            return math.ceil(value) if value == low else math.floor(value)
        case "array":
            count = min(
                max(2, schema.get("minItems", 0)), schema.get("maxItems", math.inf)
            )
            return [
                sample_data(schema["items"], f"{label} {n + 1}") for n in range(count)
            ]
        case "object" if is_file_schema(schema):
            return File(f"[demo] {label}".encode(), "text/plain", "demo.txt").inline()
        case "object":
            fields = schema.get("properties", {})
            return {name: sample_data(field, name) for name, field in fields.items()}
    return f"[demo] {label}"


def _sample_string(schema: dict[str, Any], words: str) -> str:
    if (pattern := schema.get("pattern", "")) == DECIMAL_PATTERN:
        low, high = schema.get("x-minimum", "-inf"), schema.get("x-maximum", "inf")
        return f"{min(max(Decimal('1.00'), Decimal(low)), Decimal(high)):f}"
    least, most = schema.get("minLength", 0), schema.get("maxLength")
    return _FORMATS.get(schema.get("format", "")) or sample_text(
        words, pattern, least, most
    )


def sample(shape: Any, label: str) -> Any:
    return validate(shape, sample_data(strict_schema(shape), label))


def prepared(state: RunState, workflow: WorkflowDefinition[Any, Any]) -> RunState:
    """The state of a run, changed to that of a demo."""

    def emit(event: events.Event) -> None:
        is_start = isinstance(event, events.RunStarted)
        state.emit(replace(cast(Any, event), demo=True) if is_start else event)

    def recover(stopped: WorkflowDefinition[Any, Any], error: RunFailed) -> Any:
        """Samples need not end a loop, pass a guard, or fit an index or a bound."""
        if not isinstance(
            error, DeadEnd | FailStepReached | InvalidInputs | TooManyVisits
        ):
            raise error
        why = error.fact if isinstance(error, TooManyVisits) else error
        emit(events.Notice(f"The demo stops here, with a sample result: {why}"))
        return sample(stopped.output, f"result of {stopped.name}")

    return replace(
        state,
        effects=DemoEffects(workflow, state.effects),
        emit=emit,
        max_rounds=sys.maxsize,  # Its manager stops once it has heard every member.
        recover=recover,
    )


async def answer(ask: effects.Ask) -> str:
    return ask.sample or (ask.choices[0] if ask.choices else "[demo] a person's answer")


def _delegate_calls(call: effects.ModelCall) -> tuple[effects.Call, ...]:
    """An agent asks each of its delegates once, before it answers."""
    tools = call.tools if call.key.part == "turn1" else ()
    return tuple(
        effects.Call(f"demo{n}", tool.name, text(sample_data(tool.parameters, "")))
        for n, tool in enumerate(tools)
        if tool.source == DELEGATE
    )


class DemoEffects:
    def __init__(
        self, workflow: WorkflowDefinition[Any, Any], inner: effects.Effects
    ) -> None:
        """`inner` gets questions, and the hooks, which are control flow."""
        self._workflow, self._inner = workflow, inner

    async def perform(self, effect: effects.Effect[R]) -> R:
        return cast(R, await self._answer(effect))

    async def _answer(self, effect: effects.Effect[Any]) -> object:
        match effect:
            case effects.ModelCall(sample=str(given)):
                return effects.Reply(given)
            case effects.ModelCall() if calls := _delegate_calls(effect):
                return effects.Reply("", calls)
            case effects.ModelCall(schema=schema):
                label = f"answer of {effect.path[-1]}"
                return effects.Reply(text(sample_data(schema or {}, label)))
            case effects.ListTools():
                return ()
            case effects.FunctionCall():
                return await self._call(effect)
            case effects.Ask():
                return await self._inner.perform(effect)
            case effects.ReadFile(sample=found):
                return found
            case effects.Timer():
                await asyncio.Event().wait()
        return False

    async def _call(self, call: effects.FunctionCall) -> object:
        step = self._workflow.locate(call.path).step
        if call.validates:  # No sample would pass.
            return None
        if isinstance(step, Hook):
            return await self._inner.perform(call)
        schema = strict_schema(getattr(step, "output", str))
        return sample_data(schema, f"result of {step.name}")

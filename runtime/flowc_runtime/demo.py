"""Effects that touch nothing and answer with samples."""

from __future__ import annotations

import asyncio
import math
from typing import TYPE_CHECKING, Any, TypeVar, cast

from flowc_runtime.core import effects
from flowc_runtime.core.errors import DemoStopped, EffectFailed
from flowc_runtime.definitions.steps import Hook
from flowc_runtime.definitions.validation import strict_schema, validate
from flowc_runtime.definitions.values import text

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

R = TypeVar("R")


def sample_data(schema: dict[str, Any], label: str) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return sample_data(schema["anyOf"][0], label)
    match schema.get("type"):
        case "boolean":
            return True
        case "integer" | "number" as kind:
            low, high = schema.get("minimum", -math.inf), schema.get(
                "maximum", math.inf
            )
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
        case "object":
            fields = schema.get("properties", {})
            return {name: sample_data(field, name) for name, field in fields.items()}
    return f"[demo] {label}"


def sample(shape: Any, label: str) -> Any:
    return validate(shape, sample_data(strict_schema(shape), label))


class DemoEffects:
    def __init__(
        self, workflow: WorkflowDefinition[Any, Any], hooks: effects.Effects
    ) -> None:
        """`hooks` calls selection and aggregation functions, which are control flow."""
        self._workflow, self._hooks = workflow, hooks

    async def perform(self, effect: effects.Effect[R]) -> R:
        return cast(R, await self._answer(effect))

    async def _answer(self, effect: effects.Effect[Any]) -> object:
        match effect:
            case effects.ModelCall(sample=str(given)):
                return effects.Reply(given)
            case effects.ModelCall(schema=schema):
                label = f"answer of {effect.path[-1]}"
                return effects.Reply(text(sample_data(schema or {}, label)))
            case effects.ListTools():
                return ()
            case effects.FunctionCall():
                return await self._call(effect)
            case effects.Ask(choices=choices):
                return choices[0] if choices else "[demo] a person's answer"
            case effects.CanAsk():
                return False
            case effects.Timer():
                await asyncio.Event().wait()
        return None

    async def _call(self, call: effects.FunctionCall) -> object:
        step = self._workflow.locate(call.path).step
        if not isinstance(step, Hook):
            schema = strict_schema(getattr(step, "output", str))
            return sample_data(schema, f"result of {step.name}")
        try:
            return await self._hooks.perform(call)
        except EffectFailed as error:
            raise DemoStopped(f"{step.name} cannot take a sample: {error}") from None

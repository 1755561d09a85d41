"""Putting an answer to the user's own check, which may send it back to the model."""

from __future__ import annotations

from typing import Any

from flowc_runtime.core.digests import Identity, digest_of_arguments
from flowc_runtime.core.effects import FunctionCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Agent, function_name
from flowc_runtime.definitions.values import plain

PART = ".validate"
"""Ends the key of a validator's call, after the part of the reply that it checks."""


class Validation:
    """That of one turn."""

    def __init__(self, context: StepContext, agent: Agent[Any], task: str) -> None:
        self._context, self._validator, self._task = context, agent.validator, task
        self.keys: list[StepKey] = []
        """Its calls. If the turn fails, the validator may be what is mended."""

    async def objection(self, reply: StepKey, answer: object) -> str | None:
        """Why the answer must go back, or None if it stands."""
        if self._validator is None:
            return None
        target = function_name(self._validator.use)
        args, kwargs = (plain(answer),), plain(dict(self._validator.arguments))
        call = FunctionCall(
            reply.at(reply.part + PART),
            self._context.path,
            target,
            args,
            kwargs,
            self._task,
            read_only=True,
            validates=True,
            identity=Identity(target, digest_of_arguments(args, kwargs)),
        )
        self.keys.append(call.key)
        try:
            objection: str | None = await self._context.state.effects.perform(call)
        except EffectFailed as error:
            reason = f"its validator {target} failed: {error}"
            raise self._context.failure(reason, call.key) from None
        return objection

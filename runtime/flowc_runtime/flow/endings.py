"""The `return` and `fail` steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from flowc_runtime.core.errors import FailStepReached
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Fail, Return
from flowc_runtime.definitions.values import plain, text

T = TypeVar("T")


class EarlyReturn(Exception):
    """Carries the result out of a parallel branch, and so cancels the others."""

    def __init__(self, result: object) -> None:
        self.result = result


async def returning(runner: Runner, step: Return, result: T) -> T:
    async def body(context: StepContext) -> T:
        return result

    return await runner.step(step, body, prompt="", given=None)


async def failing(
    runner: Runner, step: Fail, reason: str, details: Mapping[str, object] | None
) -> FailStepReached:
    async def body(context: StepContext) -> FailStepReached:
        error = FailStepReached(context.label, reason)
        error.details = plain(details)
        raise error

    try:
        shown = text(details) if details else ""
        return await runner.step(step, body, prompt=shown, given=None)
    except FailStepReached as error:
        return error

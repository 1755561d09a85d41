"""Makes a value that cannot be worked out the failure of the step that it is for."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import NoReturn, TypeVar

from pydantic import ValidationError

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.errors import ExpressionFailed, InvalidInputs
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Step
from flowc_runtime.definitions.validation import InvalidAnswer, explain
from flowc_runtime.definitions.values import Incomparable
from flowc_runtime.definitions.variables import Variables

Item = TypeVar("Item")
T = TypeVar("T")

_FAULTS = (ExpressionFailed, Incomparable)


@asynccontextmanager
async def preparing(runner: Runner, step: Step) -> AsyncIterator[None]:
    try:
        yield
    except _FAULTS as error:
        await _fail(runner, step, str(error))


def for_an_item(
    runner: Runner, step: Step, work: Callable[[Item], Awaitable[T]]
) -> Callable[[Item], Awaitable[T]]:
    async def prepared(item: Item) -> T:
        try:
            return await work(item)
        except _FAULTS as error:
            await _fail(runner, step, str(error))

    return prepared


async def _fail(runner: Runner, step: Step, reason: str) -> NoReturn:
    """As a visit or an item of its own. Another attempt would get the same values."""

    async def body(context: StepContext) -> None:
        raise InvalidInputs(context.label, reason)

    await runner.step(replace(step, retries=0), body, prompt="", given=None)
    raise AssertionError("its body always fails")


@contextmanager
def assigning(runner: Runner, step: Step, variables: Variables) -> Iterator[None]:
    """The step has just succeeded. It sets all its variables, or fails and sets none."""
    before = dict(vars(variables))
    try:
        yield
    except (*_FAULTS, InvalidAnswer, ValidationError) as error:
        vars(variables).update(before)
        why = explain(error) if isinstance(error, ValidationError) else error
        key, reason = runner.latest[step.name], f"its `set` cannot be done: {why}"
        runner.errors[step.name] = reason
        superstep = branch.current.get().superstep - 1
        runner.state.emit(events.StepFailed(key.label, key.text, superstep, reason))
        raise InvalidInputs(key.label, reason) from None

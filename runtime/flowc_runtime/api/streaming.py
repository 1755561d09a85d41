"""A run's events as an async generator."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.api.options import CommonOptions, Given
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import plain
from flowc_runtime.flow.execute import Result

Out = TypeVar("Out")
Stream = AsyncGenerator[events.Progress | events.RunCompleted[Out], None]


async def stream(
    start: Callable[[Given], Coroutine[Any, Any, Result[Out]]],
    options: Given,
    shape: Any,
) -> Stream[Out]:
    """The last event comes once the run has let go of all that it held."""
    queue: asyncio.Queue[events.Event | None] = asyncio.Queue()
    listener, last = cast(CommonOptions, options).get("on_event"), None

    def hear(event: events.Event) -> None:
        queue.put_nowait(event)
        if listener:
            listener(event)

    given = cast(Given, {"deltas": True, **options, "on_event": hear})
    task = asyncio.create_task(start(given))
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            if isinstance(event, events.RunCompleted):
                last = event
            else:
                yield cast(events.Progress, event)
        if last:
            has_result = not (task.cancelled() or task.exception())
            yield _typed(last, task.result().output, shape) if has_result else last
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _typed(
    last: events.RunCompleted[Any], output: Out, shape: Any
) -> events.RunCompleted[Out]:
    """The event has JSON data, in which secrets are masked."""
    if last.output == plain(output):
        return replace(last, output=output)
    with suppress(InvalidAnswer):
        return replace(last, output=validate(shape, last.output))
    return last

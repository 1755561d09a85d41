"""Running the user's Python so that it can neither block nor end the process."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from flowc_runtime.core.errors import ListenerFailed, ResultUnusable
from flowc_runtime.definitions.precision import callers_decimals
from flowc_runtime.definitions.values import plain
from flowc_runtime.events import Event, Listener

_finishes = contextvars.ContextVar("finishes", default=False)


@contextmanager
def finishing_threads() -> Iterator[None]:
    """A sync function called within gives its result even after one cancellation."""
    before = _finishes.set(True)
    try:
        yield
    finally:
        _finishes.reset(before)


class Raised(Exception):
    """The user's code raised an exception, of whatever kind."""

    def __init__(self, error: BaseException) -> None:
        kind = type(error).__name__
        super().__init__(f"{kind}: {error}" if str(error) else kind)
        self.error = error

    @property
    def located(self) -> str:
        """The message, and the last line of the user's own that it passed through."""
        runtime = str(Path(__file__).parents[1])
        libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")
        frames = traceback.extract_tb(self.error.__traceback__)
        frames_outside = [f for f in frames if not f.filename.startswith(runtime)]
        own = [f for f in frames_outside if not f.filename.startswith(libraries)]
        if not frames_outside:
            return str(self)
        frame = own[-1] if own else frames_outside[0]
        file = frame.filename.removeprefix(f"{Path.cwd()}{os.sep}")
        return f"{self} ({file}:{frame.lineno})"


async def call(
    function: Callable[..., object], arguments: inspect.BoundArguments
) -> Any:
    """The function's result as JSON data. Raises `Raised` or `ResultUnusable`."""
    bound = partial(function, *arguments.args, **arguments.kwargs)
    finishes = _finishes.get()
    _finishes.set(False)  # Not for a workflow that the function itself runs.
    try:
        is_async = inspect.iscoroutinefunction(function)
        with callers_decimals():
            result = bound() if is_async else await in_thread(bound, finishes)
            if inspect.isawaitable(result):
                result = await result
    except (Raised, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise asyncio.CancelledError from error
        raise Raised(error) from error
    try:
        return plain(result)
    except Exception as error:
        kind = type(result).__name__
        reason = f"the {kind} that it returned cannot be turned into JSON ({error})"
        raise ResultUnusable(f"it ran, but {reason}") from error


async def in_thread(function: Callable[[], object], finishes: bool = False) -> object:
    """Unlike `asyncio.to_thread`, it has no queue and never holds up the exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[object] = loop.create_future()

    def settle(outcome: Callable[[], None]) -> None:
        if not future.done():
            outcome()

    def work() -> None:
        try:
            outcome = partial(future.set_result, function())
        except BaseException as error:  # noqa: BLE001
            outcome = partial(future.set_exception, Raised(error))
        with suppress(RuntimeError):  # The run is over, and its loop closed.
            loop.call_soon_threadsafe(settle, outcome)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(work,), daemon=True).start()
    if finishes:
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            cast(asyncio.Task[Any], asyncio.current_task()).uncancel()
    return await future


class Relay:
    """Brings a function's events to the run's own thread, for as long as it counts."""

    def __init__(self, listener: Listener) -> None:
        self._listener: Listener | None = listener
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    def __call__(self, event: Event) -> None:
        if threading.get_ident() != self._thread:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self, event)
        elif self._listener:
            with suppress(ListenerFailed):  # The run's own next event ends it.
                self._listener(event)

    def close(self) -> None:
        """A thread that has timed out goes on, but is no longer part of the run."""
        self._listener = None

from __future__ import annotations

from typing import Any, Generic

from typing_extensions import TypeVar

from flowc_runtime import events
from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import FunctionCall, ToolCall
from flowc_runtime.definitions.values import plain

Deps_co = TypeVar("Deps_co", covariant=True, default=Any)


class Context(Generic[Deps_co]):
    """Given to a function step or a tool that has a parameter of this type."""

    def __init__(
        self,
        run_id: str,
        call: FunctionCall | ToolCall,
        listener: events.Listener,
        deps: Deps_co,
    ) -> None:
        self.run_id, self.step = run_id, call.step
        self._key = call.key.event_place
        self.place = call.place or self._key
        """The same if the run is resumed: with `run_id`, an idempotency key."""
        self.files = list(call.files) if isinstance(call, FunctionCall) else []
        """Where it is bound in place of an agent, what that agent attaches."""
        self._task, self._listener, self._deps = call.task, listener, deps
        self._reports_reading = isinstance(call, FunctionCall)

    @property
    def deps(self) -> Deps_co:
        """What the caller passed as `deps=`. It is never recorded."""
        return self._deps

    @property
    def task(self) -> str:
        """A function that reads it runs again if the run is resumed with another."""
        if self._reports_reading:
            self._reports_reading = False
            read = events.TaskRead(self.step, self._key, digest(ascii(self._task)))
            self._listener(read)
        return self._task

    def emit(self, name: str, data: object = None) -> None:
        """Adds a `custom` event to the run's stream."""
        self._listener(events.Custom(self.step, self._key, name, plain(data)))

    def output(self, value: object) -> None:
        """Adds an `output` event to the run's stream."""
        self._listener(events.Output(self.step, self._key, plain(value)))

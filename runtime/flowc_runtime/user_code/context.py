from __future__ import annotations

from flowc_runtime import events
from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import FunctionCall
from flowc_runtime.definitions.values import plain


class Context:
    """Given to a function step that has a parameter of this type."""

    def __init__(
        self, run_id: str, call: FunctionCall, listener: events.Listener
    ) -> None:
        self.run_id, self.step = run_id, call.step
        self._key = call.key.at("").text
        self.place = call.place or self._key
        """The same if the run is resumed: with `run_id`, an idempotency key."""
        self.files = list(call.files)
        """Where it is bound in place of an agent, what that agent attaches."""
        self._task, self._task_was_read = call.task, False
        self._listener = listener

    @property
    def task(self) -> str:
        """A function that reads it runs again if the run is resumed with another."""
        if not self._task_was_read:
            self._task_was_read = True
            read = events.TaskRead(self.step, self._key, digest(ascii(self._task)))
            self._listener(read)
        return self._task

    def emit(self, name: str, data: object = None) -> None:
        """Adds a `custom` event to the run's stream."""
        self._listener(events.Custom(self.step, self._key, name, plain(data)))

    def output(self, value: object) -> None:
        """Adds an `output` event to the run's stream."""
        self._listener(events.Output(self.step, self._key, plain(value)))

"""What a caller learns of an error: its cause, and whether trying again may help."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from flowc_runtime import events
from flowc_runtime.core.errors import FlowError, ListenerFailed, StepFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.values import each_text
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.live.handler import Fault


class GuardedListener:
    """The caller's `on_event`. Once it has raised, each event stops the run.

    Its own exception could be taken for a provider's or a function's, and be retried.
    """

    def __init__(self, listener: events.Listener) -> None:
        self._listener = listener
        self.error: Exception | None = None
        self.stops_run = True

    def __call__(self, event: events.Event) -> None:
        if self.error is None:
            try:
                return self._listener(event)
            except Exception as error:  # noqa: BLE001
                self.error = error
        if self.stops_run:
            raise ListenerFailed(self.error)


@contextmanager
def raising_for(listener: GuardedListener | None) -> Iterator[None]:
    """Raises the listener's own exception, in place of however the run then ended."""
    try:
        yield
    except FlowError as ending:
        if not (listener and listener.error):
            raise
        if isinstance(listener.error, FlowError):
            listener.error.run_id, listener.error.usage = ending.run_id, ending.usage
    if listener and listener.error:
        raise listener.error


def add_cause(
    error: BaseException, faults: Mapping[StepKey, Fault], outcomes_known: bool
) -> None:
    """Records hold only a failure's words. `outcomes_known`: no call's outcome is unknown."""
    if not isinstance(error, FlowError):
        return
    own = [faults[key] for key in error.blamed if key in faults]
    if isinstance(error, StepFailed):
        own = [fault for fault in own if fault.step == error.step]
        timed_out = any(key.part == "timer" for key in error.blamed[:1])
        is_transient = timed_out or any(fault.retryable for fault in own)
        error.retryable = is_transient and outcomes_known
    if causes := [fault.cause for fault in own if fault.cause]:
        error.__cause__ = causes[0]


def mask(error: BaseException, secrets: Secrets) -> None:
    """Also down the chain of causes, which a traceback would print."""
    if isinstance(error, FlowError):
        error.args = tuple(secrets.mask(str(part)) for part in error.args)
        error.details = each_text(secrets.mask, error.details)
    if isinstance(error, StepFailed):
        error.reason = secrets.mask(error.reason)
    cause, seen = error.__cause__ or error.__context__, set[int]()
    while cause and id(cause) not in seen:
        if secrets.mask(said := f"{cause} {cause!r}") != said:
            error.__cause__ = error.__context__ = None
            return
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__

"""What followers, workflows and activities send each other: Temporal history 2.

Histories keep these, so a field may be added, with a default, and none may change.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

from temporalio.api.common.v1 import Payload

from flowc_runtime.core import errors
from flowc_runtime.core.digests import digest_of
from flowc_runtime.definitions.validation import adapter
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.storage import Json
from flowc_runtime.environment.secrets import Secrets, variables_in
from flowc_runtime.events import Status

T = TypeVar("T")

RUN_WORKFLOW, RESUME_WORKFLOW = "flowc-run", "flowc-resume"
DRIVE_ACTIVITY, CHECK_ACTIVITY = "drive", "check"
APPEND, RESUME_SIGNAL, ANSWER_SIGNAL = "append", "resume", "answer"
PROGRESS_QUERY = "progress"

MAX_PAYLOAD_BYTES = 2_000_000
_COMPRESS_FROM_BYTES = 4096
_ERROR_CHARACTERS = 100_000
_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True)
class Request:
    """One `flowc run` or `flowc resume`."""

    id: str = ""
    options: Json = field(default_factory=dict)
    """Those of `ResumeOptions` that are data, with placeholders for secrets."""
    check: str = ""
    """As `hidden` gives it."""
    can_ask: bool = False
    """Whether its follower has a person to ask."""
    attempts: int = 0
    """Those that the run had had, so that an answer is for what its sender saw."""
    upload: str = ""
    """The id of the workflow whose history holds its files, if it has any."""

    @classmethod
    def of(
        cls, options: Json, secrets: Secrets, attempts: int, can_ask: bool = False
    ) -> Request:
        return cls(os.urandom(8).hex(), *hidden(options, secrets), can_ask, attempts)


@dataclass(frozen=True)
class Start:
    """The input of both workflows: a new run's `info`, or the execution to go on from."""

    request: Request
    info: Json | None = None
    source: str = ""
    dry_run: bool = False


@dataclass(frozen=True)
class Drive:
    """One activity, which takes the run on until it ends or waits."""

    number: int
    request: int | None
    """Its place among the execution's requests. None after an `answer` signal."""


@dataclass(frozen=True)
class Part:
    """Heads a piece of a batch. Part 0 is empty, and shuts out all earlier attempts."""

    drive: int
    attempt: int
    number: int
    ends_batch: bool = False
    questions: Json = field(default_factory=dict)
    """For the `progress` query: by key, each that began to wait, or None if it ceased."""


@dataclass(frozen=True)
class Answer:
    key: str
    value: str | None
    """None says that nobody is there to answer."""
    check: str = ""
    """Without it, the value is plain text even where it looks like a placeholder."""


@dataclass(frozen=True)
class Failure:
    kind: str
    arguments: list[str]
    details: dict[str, Any] | None = None
    retryable: bool = False

    @classmethod
    def of(cls, error: errors.FlowError, secrets: Secrets) -> Failure:
        kind = next(k for k in type(error).__mro__ if k.__name__ in _ERRORS)
        arguments = [str(error)]
        if isinstance(error, errors.StepFailed):
            arguments = [error.step, error.reason]
        elif isinstance(error, errors.OutcomeUnknown):
            arguments = [*error.steps]
        masked = [secrets.mask(text)[:_ERROR_CHARACTERS] for text in arguments]
        details = each_text(secrets.mask, error.details)
        return cls(kind.__name__, masked, details, getattr(error, "retryable", False))

    def error(self) -> errors.FlowError:
        error = _ERRORS.get(self.kind, errors.RunFailed)(*self.arguments)
        error.details = self.details
        if isinstance(error, errors.StepFailed):
            error.retryable = self.retryable
        return error


@dataclass(frozen=True)
class Ending:
    """How a drive left the run. That of the last is the workflow's result."""

    status: Status
    message: str = ""
    failure: Failure | None = None
    """With the status `waiting`, why the request was refused."""
    output: Any = None
    """A copy for Temporal's own tools, if it is short."""

    @classmethod
    def failed(cls, failure: Failure) -> Ending:
        return cls("failed", str(failure.error())[:_MESSAGE_CHARACTERS], failure)


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["accepted", "refused", "described"]
    failure: Failure | None = None
    text: str = ""
    """What a dry run prints, or the id of the execution that goes on."""


_ERRORS: dict[str, Callable[..., errors.FlowError]] = {
    kind.__name__: kind
    for kind in (
        errors.FlowError,
        errors.SetupError,
        errors.RunChanged,
        errors.AlreadyAnswered,
        errors.RunFailed,
        errors.StepFailed,
        errors.LimitReached,
        errors.OutcomeUnknown,
    )
}


def hidden(data: Any, secrets: Secrets) -> tuple[Any, str]:
    """The data without its secrets, and what tells whether a worker has the same ones."""
    without = secrets.hide(data)
    return without, digest_of(data) if variables_in(without) else ""


def shown(data: Any, check: str, secrets: Secrets) -> Any:
    """Undoes `hidden`."""
    whole = secrets.reveal(data)
    if check and digest_of(whole) != check:
        raise errors.SetupError(
            f"what was given holds the value of {', '.join(variables_in(data))}, which "
            "is never sent to Temporal; set the variable to the same value on the workers"
        )
    return whole


def to_json(value: object) -> bytes:
    """Temporal's own would sort keys, and their order shows in prompts and results."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars)
    return text.encode(errors="surrogatepass")


def pack(value: object) -> Payload:
    data, encoding = to_json(value), b"json/plain"
    if len(data) > _COMPRESS_FROM_BYTES:
        data, encoding = zlib.compress(data, 3), b"json/zlib"
    if len(data) > MAX_PAYLOAD_BYTES:
        raise errors.SetupError(
            f"the run's input is {len(data) / 1e6:.1f} MB compressed, and Temporal takes "
            "2 MB at most; keep the data in a file or a database, and pass its address"
        )
    return Payload(metadata={"encoding": encoding}, data=data)


def unpack(payload: Payload, shape: type[T]) -> T:
    data = payload.data or b"null"
    if payload.metadata.get("encoding") == b"json/zlib":
        data = zlib.decompress(data)
    value: T = adapter(cast(Any, shape)).validate_python(json.loads(data))
    return value

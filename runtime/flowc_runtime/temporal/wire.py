"""What passes between a submitter, a run and its activities. It holds no secret."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.converter import PayloadConverter

from flowc_runtime import events
from flowc_runtime.core import effects
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.validation import adapter
from flowc_runtime.human.answers import Pending

WORKFLOW_TYPE = "flowc"
PERFORM, RECALL = "perform", "recall"
ANSWER_SIGNAL, PROGRESS_QUERY, EFFECT_QUERY = "answer", "progress", "effect"
ORIGIN_MEMO, SHOWN_MEMO, SETTLED_MEMO = "origin", "questions", "settled "

MAX_PAYLOAD_BYTES = 2_000_000
PAGE_CHARACTERS = 400_000
"""As much text as is sure to fit one payload."""
STARTED = ""
"""In place of an execution that holds a call's outcome: none is known."""

_COMPRESS_FROM_BYTES = 4096
_PLAIN, _COMPRESSED = b"json/plain", b"json/zlib"


@dataclass(frozen=True)
class Start:
    inputs: dict[str, Any] = field(default_factory=dict)
    task: str | None = None
    model: str | None = None
    can_ask: bool = False
    redo: tuple[str, ...] = ()
    records: dict[str, str] = field(default_factory=dict)
    """For a resumed run: by ticket, the earlier execution that holds each outcome."""
    in_doubt: dict[str, str] = field(default_factory=dict)
    """By ticket, the function steps that were cut short and may not just run again."""


@dataclass(frozen=True)
class Request:
    key: str
    ticket: str
    """A digest of the effect and its place, which is also the activity's id."""
    effect: dict[str, Any] | None = None
    """A large one stays out of the history: the activity asks the run for it."""
    source: str = ""
    """The execution to recall the outcome from."""
    step: str = ""
    """Set for a function step that may not just run again."""


@dataclass(frozen=True)
class Answer:
    key: str
    value: str | None


@dataclass(frozen=True)
class Shown:
    """The questions at which the run last came to rest."""

    questions: tuple[Pending, ...] = ()
    numbered: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """Part of a run's log, which is one line of JSON for each event, cut in pieces."""

    first: int
    pieces: list[str]
    more: bool


@dataclass(frozen=True)
class Progress:
    log: Page
    questions: tuple[effects.Ask, ...]
    at_rest: bool
    """Whether the run can go no further without an answer."""


@dataclass(frozen=True)
class Ending:
    status: Literal["completed", "incomplete", "failed", "cancelled"]
    output: Any = None
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    blamed: tuple[str, ...] = ()
    refused: bool = False
    """Whether the error is a `SetupError`."""
    interrupted: tuple[str, ...] = ()
    """The function steps whose unknown outcome failed the run."""
    log: Page | None = None
    """The last events, which would otherwise take a replay to get."""


class Converter(PayloadConverter):
    """Temporal's own would sort keys, and their order shows in prompts and results."""

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        return [v.payload if isinstance(v, RawValue) else pack(v) for v in values]

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        hints = [*(type_hints or ()), *[Any] * len(payloads)]
        return [unpack(payload, hint) for payload, hint in zip(payloads, hints)]


def pack(value: object) -> Payload:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_fields)
    data, encoding = text.encode(errors="surrogatepass"), _PLAIN
    if len(data) > _COMPRESS_FROM_BYTES:
        data, encoding = zlib.compress(data, 3), _COMPRESSED
    return Payload(metadata={"encoding": encoding}, data=data)


def unpack(payload: Payload, shape: Any) -> Any:
    data = payload.data or b"null"
    if payload.metadata.get("encoding") == _COMPRESSED:
        data = zlib.decompress(data)
    return adapter(shape).validate_python(json.loads(data))


def oversize(value: object, what: str) -> str | None:
    """Why Temporal would refuse the value, if it would."""
    if (size := len(pack(value).data)) <= MAX_PAYLOAD_BYTES:
        return None
    return (
        f"{what} is {size / 1e6:.1f} MB compressed, and Temporal holds 2 MB at most; "
        "keep the data in a file or a database, and pass its address"
    )


def read_effect(data: dict[str, Any]) -> effects.Effect[Any]:
    shape = adapter(getattr(effects, data["kind"]))
    effect: effects.Effect[Any] = shape.validate_python(data)
    return effect


def read_event(data: dict[str, Any]) -> events.Event:
    event: events.Event = adapter(_EVENTS[data["type"]]).validate_python(data)
    return event


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


_EVENTS: dict[str, Any] = {
    kind.type: kind
    for kind in vars(events).values()
    if isinstance(kind, type)
    and issubclass(kind, events.Event)
    and "type" in vars(kind)
}

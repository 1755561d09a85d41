"""What a run reports as it goes. Events hold no clock: a reader notes the time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, Literal

from typing_extensions import TypeVar

from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.values import plain

Out = TypeVar("Out", default=Any)

Status = Literal["completed", "incomplete", "failed", "waiting", "cancelled"]


@dataclass(frozen=True)
class Event:
    type: ClassVar[str]

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type, **asdict(self)}


Listener = Callable[[Event], None]


@dataclass(frozen=True)
class RunStarted(Event):
    type = "run_started"
    run_id: str
    workflow: str
    demo: bool


@dataclass(frozen=True)
class RunCompleted(Event, Generic[Out]):
    """The last event of every run, however it ends."""

    type = "run_completed"
    run_id: str
    status: Status
    output: Out
    """None if there is no result. `stream` gives it typed, and `on_event` as JSON data."""
    usage: Usage
    error: str | None = None
    warnings: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"output": plain(self.output)}


@dataclass(frozen=True)
class StepEvent(Event):
    step: str
    """The step's name; `Outer/Inner` inside a sub-workflow."""
    place: str
    """Tells visits, items and attempts apart: `Writer#2[0]`."""


@dataclass(frozen=True)
class StepStarted(StepEvent):
    type = "step_started"
    superstep: int
    kind: str
    after: tuple[str, ...]
    """The steps directly before."""
    prompt: str


@dataclass(frozen=True)
class StepCompleted(StepEvent):
    type = "step_completed"
    superstep: int
    value: Any


@dataclass(frozen=True)
class StepFailed(StepEvent):
    type = "step_failed"
    superstep: int
    error: str


@dataclass(frozen=True)
class StepRetried(StepEvent):
    type = "step_retried"
    error: str


@dataclass(frozen=True)
class ItemStarted(StepEvent):
    type = "item_started"
    prompt: str
    index: int
    """Its place in the list, from 0."""


@dataclass(frozen=True)
class ItemCompleted(StepEvent):
    type = "item_completed"
    value: Any


@dataclass(frozen=True)
class ItemFailed(StepEvent):
    type = "item_failed"
    error: str


@dataclass(frozen=True)
class ModelCalled(StepEvent):
    """For model and tool events, `place` is the key of that one call."""

    type = "model_called"
    model: str
    purpose: str


@dataclass(frozen=True)
class ModelReplied(StepEvent):
    type = "model_replied"
    model: str
    finish: str
    input_tokens: int
    output_tokens: int
    reasoning: str
    cached_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class ReplyLost(StepEvent):
    """A reply was paid for, but broke off or came as its step was cancelled."""

    type = "reply_lost"
    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None


def usage_in(event: ModelReplied | ReplyLost) -> Usage:
    tokens = event.input_tokens, event.output_tokens, event.cached_tokens
    return Usage(1, *tokens, event.cost_usd)


@dataclass(frozen=True)
class ModelFailed(StepEvent):
    type = "model_failed"
    model: str
    error: str


@dataclass(frozen=True)
class ModelRetried(StepEvent):
    """The call starts again, so the text that it has streamed so far is void."""

    type = "model_retried"
    error: str
    wait_seconds: float


@dataclass(frozen=True)
class ModelWaiting(StepEvent):
    """The call is held back until `ModelResumed`, or until it fails."""

    type = "model_waiting"
    model: str
    reason: Literal["rate_limit", "requests_per_minute", "outage"]


@dataclass(frozen=True)
class ModelResumed(StepEvent):
    type = "model_resumed"


@dataclass(frozen=True)
class TextDelta(StepEvent):
    type = "text_delta"
    text: str


@dataclass(frozen=True)
class TextRetracted(StepEvent):
    """What the call has streamed so far was not its answer, which starts afresh."""

    type = "text_retracted"


@dataclass(frozen=True)
class ReasoningDelta(StepEvent):
    type = "reasoning_delta"
    text: str


Streamed = TextDelta | TextRetracted | ReasoningDelta
"""The events that no file or store keeps."""


@dataclass(frozen=True)
class AnswerRejected(StepEvent):
    type = "answer_rejected"
    answer: str
    reason: str


@dataclass(frozen=True)
class AnswerCut(StepEvent):
    """The agent's own `maxOutputTokens` cut the answer, which is kept."""

    type = "answer_cut"
    max_output_tokens: int


@dataclass(frozen=True)
class ToolCalled(StepEvent):
    type = "tool_called"
    tool: str
    arguments: str


@dataclass(frozen=True)
class ToolReturned(StepEvent):
    type = "tool_returned"
    tool: str
    result: str


@dataclass(frozen=True)
class FileAttached(StepEvent):
    """An agent is sent a file: by `attach`, or in the result of the call at `place`."""

    type = "file_attached"
    file: dict[str, Any]


@dataclass(frozen=True)
class ContextTrimmed(StepEvent):
    type = "context_trimmed"
    action: Literal["dropped", "summarised", "cut"]
    messages: int


@dataclass(frozen=True)
class RouteChosen(StepEvent):
    type = "route_chosen"
    to: str


@dataclass(frozen=True)
class RoundStarted(StepEvent):
    type = "round_started"
    round: int


@dataclass(frozen=True)
class Output(StepEvent):
    type = "output"
    value: Any


@dataclass(frozen=True)
class Custom(StepEvent):
    """What a function step emits through its `Context`."""

    type = "custom"
    name: str
    data: Any


@dataclass(frozen=True)
class TaskRead(StepEvent):
    """A function step read `context.task`, so its result holds for that task alone."""

    type = "task_read"
    digest: str


@dataclass(frozen=True)
class Notice(Event):
    """Something that the person who started the run should know."""

    type = "notice"
    message: str


@dataclass(frozen=True)
class Warned(Event):
    """Something was lost or left out on the way. It is among the result's `warnings`."""

    type = "warning"
    message: str


Progress = RunStarted | StepEvent | Notice | Warned
"""Every event but the last."""

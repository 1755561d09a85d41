"""The requests that a run makes of the world.

All code that makes them is deterministic asyncio. Each has a key that is the same
whenever the run is repeated, and a result that is JSON data. Live calls, demos, tests
and replay each implement or wrap `Effects`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypedDict, TypeVar

from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.usage import Usage

R_co = TypeVar("R_co", covariant=True)
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Call:
    """A model's wish to call a tool."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    carry: dict[str, Any] | None = None
    """What the provider wants back on the next turn, such as its reasoning."""
    files: tuple[File, ...] = ()
    """What the user attached, or the images and PDFs that a tool returned."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    """Safe on the wire, and distinct among the agent's tools."""
    description: str
    parameters: dict[str, Any]
    own_name: str = ""
    """What its plugin or server calls it."""
    source: str = ""
    """That plugin or server, as `Agent.tool_sources` names it."""
    read_only: bool = False
    """Whether its source says so. The spec may say so too."""

    def as_function(self) -> dict[str, Any]:
        """As Chat Completions takes it, which is also what the budget counts."""
        about = {"description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": {"name": self.name, **about}}


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    calls: tuple[Call, ...] = ()
    finish: Literal["stop", "length", "filtered", "refused", "other"] = "stop"
    reasoning: str = ""
    carry: dict[str, Any] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    warnings: tuple[str, ...] = ()
    """Such as a setting that the provider refused, and the call went without."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    """Read from the provider's cache, and written to it. `input_tokens` has both."""
    finish_reason: str = ""
    """The server's own word, where `finish` is `other`."""
    cost_usd: float | None = None
    """At the price that held when it came, if that is known."""

    @property
    def usage(self) -> Usage:
        return Usage(
            1, self.input_tokens, self.output_tokens, self.cached_tokens, self.cost_usd
        )


@dataclass(frozen=True, slots=True)
class SentRequest:
    """What a model call came to, once it was fitted to its server."""

    messages: Sequence[Message]
    tools: Sequence[Tool]
    schema: dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class Effect(Generic[R_co]):
    key: StepKey
    path: tuple[str, ...] = field(compare=False)
    """The step it is for, which `Workflow.locate` finds."""
    identity: Identity = field(default=Identity(), kw_only=True)
    """A record at the same key is replayed if this is the same, and only then."""
    basis: Mapping[str, Any] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )
    """What the identity was made from, for a record that has one of an older form."""

    @property
    def step(self) -> str:
        return "/".join(self.path)


@dataclass(frozen=True, slots=True)
class ModelCall(Effect[Reply]):
    """The handler retries what may pass; the agent judges the reply."""

    model: str
    """`${VAR}` is not yet expanded."""
    messages: tuple[Message, ...]
    """At most one system message, first; then roles alternate."""
    provider: str | None = None
    tools: tuple[Tool, ...] = ()
    schema: dict[str, Any] | None = None
    """The strict JSON Schema of a typed answer. Never given together with tools."""
    temperature: float | None = None
    max_output_tokens: int | None = None
    thinking: bool | None = None
    thinking_tokens: int | None = None
    purpose: Literal["answer", "summary"] = "answer"
    sample: str | None = None
    """What a demo should reply, where a sample of the type would not do."""
    has_fallback: bool = False
    """Another model is tried if it fails, so it waits out no rate limit or outage."""
    lost_replies: list[Usage] = field(default_factory=list, compare=False)
    """Handlers add each that was paid for but broke off, or came as the call was cancelled."""
    retry_checks: list[Callable[[], str | None]] = field(
        default_factory=list, compare=False, repr=False
    )
    """Asked before a lost reply is paid for again. Each gives the limit that forbids it."""
    sent: list[SentRequest] = field(default_factory=list, compare=False, repr=False)
    """The provider leaves its last request here, for the run's record to take."""


@dataclass(frozen=True, slots=True)
class ListTools(Effect[tuple[Tool, ...]]):
    """The tools of an agent's plugins, MCP servers and code interpreter."""

    known: str = ""
    """A digest of the tools that it has. If they are still the same, none are given."""
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By source, the values under `with`. It fails if a tool cannot take its own."""


class TextWithFiles(TypedDict):
    text: str
    files: list[dict[str, Any]]
    """References to the images and PDFs that the text names."""


ToolOutput = str | TextWithFiles


@dataclass(frozen=True, slots=True)
class ToolCall(Effect[ToolOutput]):
    """Raises `CallInterrupted` if nobody knows whether it took effect."""

    name: str
    arguments: dict[str, Any]
    source: str = ""
    read_only: bool = False
    task: str = ""
    place: str = ""
    """Its idempotency key within the run, where that is not its key."""
    fixed: tuple[str, ...] = ()
    """The arguments from its plugin's `with`, which no model may see."""


@dataclass(frozen=True, slots=True)
class FunctionCall(Effect[Any]):
    """Calls the function bound to the step, or else its own. Gives JSON data."""

    target: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    task: str = ""
    read_only: bool = False
    repeatable: bool = False
    """Whether the spec lets it be called again, although it acts."""
    place: str = ""
    """Its idempotency key within the run, where that is not its key."""
    validates: bool = False
    """It calls the agent's validator instead, and gives its objection or None."""
    files: tuple[File, ...] = ()
    """Those of the agent that it stands in for."""


@dataclass(frozen=True, slots=True)
class Ask(Effect[str | None]):
    """A question for a person. With nobody to ask, it raises `Waiting`."""

    name: str
    text: str
    choices: tuple[str, ...] = ()
    optional: bool = False
    """With nobody to ask, give None and do not wait."""
    has_twins: bool = False
    """Whether its step asks other questions of the same name at the same time."""
    sample: str | None = None
    """What a demo should answer."""
    id: str = ""
    """Once it waits, what its answer is given under: the name, or `A.pay#2`."""


@dataclass(frozen=True, slots=True)
class CanAsk(Effect[bool]):
    """Whether a terminal or a callback is there to answer at once."""


@dataclass(frozen=True, slots=True)
class Timer(Effect[None]):
    """Ends after this long, not counting waits for people within its step."""

    seconds: float

    @classmethod
    def over(cls, scope: StepKey, part: str, seconds: float, timed: Identity) -> Timer:
        """A recorded time-out holds for the same work under the same limit."""
        identity = timed._replace(spec=digest_of(timed.spec, float(seconds)))
        return cls(scope.at(part), scope.path, seconds, identity=identity)


@dataclass(frozen=True, slots=True)
class ReadFile(Effect[str | None]):
    """A UTF-8 file's text, or None if there is no such file."""

    file: str
    sample: str | None = None
    """What a demo should find in it."""


@dataclass(frozen=True, slots=True)
class WriteFile(Effect[bool]):
    """Writes a file atomically, making its folders. Gives whether it really did."""

    file: str
    text: str


def acts(effect: Effect[Any]) -> bool:
    """Whether it is a call that may have side effects."""
    return isinstance(effect, ToolCall | FunctionCall) and not effect.read_only


class Effects(Protocol):
    async def perform(self, effect: Effect[R]) -> R:
        """Raises `EffectFailed` if the step may recover, else a `FlowError`."""

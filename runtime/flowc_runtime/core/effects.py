"""The one door between a run and the world.

Everything above this door is deterministic asyncio. Each effect is JSON data with a
key that is the same whenever the run is repeated, and so is its result. Live calls,
demos, tests, the store and Temporal each implement or wrap `Effects`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

R_co = TypeVar("R_co", covariant=True)
R = TypeVar("R")
LONGEST_TOOL_NAME = 64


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


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    """Safe on the wire, and distinct among the agent's tools."""
    description: str
    parameters: dict[str, Any]
    own_name: str = ""
    """What its plugin or server calls it."""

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


@dataclass(frozen=True, slots=True)
class Effect(Generic[R_co]):
    """A request. Fields with `compare=False` have no bearing on its result."""

    key: str = field(compare=False)
    """Its place: `Sub#1/Step#2[item]~attempt:turn`. See `flowc_runtime.core.keys`."""
    path: tuple[str, ...] = field(compare=False)
    """The step it is for, which `Workflow.locate` finds."""


@dataclass(frozen=True, slots=True)
class ModelCall(Effect[Reply]):
    """Passing faults are retried behind the door; the reply is judged above it."""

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
    extra_body: dict[str, Any] | None = None
    """Its provider's, as written: here so that an edit outdates a recorded reply."""
    purpose: Literal["answer", "summary"] = field(default="answer", compare=False)
    sample: str | None = field(default=None, compare=False)
    """What a demo should reply, where a sample of the type would not do."""
    has_fallback: bool = field(default=False, compare=False)
    """Another model is tried if it fails, so it waits out no rate limit or outage."""


@dataclass(frozen=True, slots=True)
class ListTools(Effect[tuple[Tool, ...]]):
    """The tools of an agent's plugins, MCP servers and code interpreter."""

    sources: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ToolCall(Effect[str]):
    """Whatever goes wrong with the call is a result that starts with `Error`."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class FunctionCall(Effect[Any]):
    """Calls the function bound to the step, or else its own. Gives JSON data."""

    target: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    task: str = field(default="", compare=False)
    repeatable: bool = field(default=False, compare=False)
    """Whether it may be called again when its outcome is unknown."""


@dataclass(frozen=True, slots=True)
class Ask(Effect[str | None]):
    """A question for a person. With nobody to ask, it raises `Waiting`."""

    name: str
    text: str
    choices: tuple[str, ...] = ()
    optional: bool = False
    """With nobody to ask, give None and do not wait."""
    id: str = field(default="", compare=False)
    """Once it waits, what its answer is given under: the name, or `A.pay#2`."""


@dataclass(frozen=True, slots=True)
class CanAsk(Effect[bool]):
    """Whether a terminal or a callback is there to answer at once."""


@dataclass(frozen=True, slots=True)
class Timer(Effect[None]):
    """Ends after this long, not counting waits for people under `scope`."""

    seconds: float
    scope: str
    """A prefix of keys."""
    about: str = ""
    """What is being timed, so that an edit outdates a recorded time-out."""


@dataclass(frozen=True, slots=True)
class ReadFile(Effect[str | None]):
    """A UTF-8 file's text, or None if there is no such file."""

    file: str


@dataclass(frozen=True, slots=True)
class WriteFile(Effect[None]):
    """Writes a file atomically, making its folders."""

    file: str
    text: str


class Effects(Protocol):
    async def perform(self, effect: Effect[R]) -> R:
        """Raises `EffectFailed` if the step may recover, else a `FlowError`."""

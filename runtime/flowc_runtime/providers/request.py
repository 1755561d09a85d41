"""A model call, with what every API needs to build its request."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from flowc_runtime.core.attachments import label
from flowc_runtime.core.effects import (
    Message,
    ModelCall,
    Reply,
    SentRequest,
    Tool,
)
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.settings import ApiName
from flowc_runtime.definitions.tool_names import LONGEST_TOOL_NAME
from flowc_runtime.events import Listener
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.files import refusal, with_files_after_results
from flowc_runtime.providers.schema_subset import enforceable

Json = dict[str, Any]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Feature = Literal[
    "temperature",
    "thinking",
    "adaptive thinking",
    "thinking budget",
    "thinking with tools",
    "template arguments",
    "encrypted reasoning",
    "token limit's name",
    "stream",
    "stream options",
    "response format",
    "cache marks",
    "past calls without tools",
    "tool choice",
    "code container",
    "files from tools",
    "chat",
    "responses",
]
"""Something that a server may refuse, and that a call can do without."""


@dataclass(frozen=True, slots=True)
class Adjustments:
    """How a request departs from the usual, because the server refused that."""

    refused: frozenset[Feature] = frozenset()
    effort: Effort | None = None
    """Takes the place of the level that was asked for."""
    max_tokens: int | None = None
    """The model's own limit on output, as its server has stated it."""

    def __bool__(self) -> bool:
        return bool(self.refused or self.effort or self.max_tokens)

    def without(self, feature: Feature) -> Adjustments:
        return replace(self, refused=self.refused | {feature})


@dataclass(slots=True)
class Request:
    call: ModelCall
    model: str
    endpoint: Endpoint
    deltas: bool
    """Whether the reply is to be reported piece by piece."""
    hosted_code: bool
    emit: Listener
    mask: Callable[[str], str]
    adjustments: Adjustments = Adjustments()
    lost: list[Reply] = field(default_factory=list)
    """The tokens of each try that was paid for, but gave no reply to pass on."""

    def allows(self, feature: Feature) -> bool:
        return feature not in self.adjustments.refused

    @property
    def step(self) -> str:
        return self.call.step

    @property
    def api(self) -> ApiName:
        if not self.allows("responses"):
            return "chat"
        return self.endpoint.api if self.allows("chat") else "responses"

    @property
    def stream(self) -> bool:
        return self.deltas and self.allows("stream")

    @property
    def temperature(self) -> float | None:
        return self.call.temperature if self.allows("temperature") else None

    @property
    def wanted_effort(self) -> Effort | None:
        """The agent's thinking settings, for an API that takes only a level."""
        thinking, tokens = self.call.thinking, self.call.thinking_tokens
        if thinking is None and tokens is None:
            return None
        if thinking is False or tokens == 0:
            return "none"
        if tokens is None or 2048 < tokens <= 8192:
            return "medium"
        return "low" if tokens <= 2048 else "high"

    @property
    def effort(self) -> Effort | None:
        if not self.allows("thinking"):
            return None
        if not self.allows("thinking with tools"):
            return "none"
        return self.adjustments.effort or self.wanted_effort

    @property
    def schema(self) -> Json | None:
        """What to send as the response format."""
        if self.call.schema is None or not self.allows("response format"):
            return None
        return enforceable(self.call.schema, self.endpoint)

    @property
    def tools(self) -> tuple[Tool, ...]:
        """Bedrock wants the tools of past calls declared, even if none is offered."""
        if self.call.tools or self.allows("past calls without tools"):
            return self.call.tools
        names = {_safe(c.name): None for m in self.call.messages for c in m.calls}
        anything = {"type": "object", "properties": {}}
        return tuple(Tool(name, "No longer available.", anything) for name in names)

    @property
    def forbids_calls(self) -> bool:
        """Whether `tools` go with a tool choice of none."""
        return not self.call.tools and self.allows("tool choice")

    def outgoing(self, schema: Json | None) -> list[Message]:
        """The messages to send with this response format, which are noted as sent."""
        messages, tools = self.messages(sends_format=schema is not None), self.tools
        if self.hosted_code and self.api == "responses":
            tools += (Tool("code_interpreter", "The provider's own.", {}),)
        self.call.sent[:] = [SentRequest(tuple(messages), tools, schema)]
        return messages

    @property
    def files(self) -> list[File]:
        """Those that are sent."""
        return [f for m in self.call.messages for f in m.files if self._sends(f, m)]

    @property
    def withheld_files(self) -> list[File]:
        """Those from tools that this model cannot take. It is told so instead."""
        return [f for m in self.call.messages for f in m.files if not self._sends(f, m)]

    def _sends(self, file: File, message: Message) -> bool:
        if message.role != "tool":
            return True
        return self.allows("files from tools") and not refusal(file, self.endpoint)

    def _without_withheld(self, message: Message) -> Message:
        sent = tuple(file for file in message.files if self._sends(file, message))
        notes = (
            f"\n{label(f)} cannot be shown to you."
            for f in message.files
            if f not in sent
        )
        return replace(message, content=message.content + "".join(notes), files=sent)

    def messages(self, *, sends_format: bool) -> list[Message]:
        """The call's messages, in a form that servers take."""
        offered = {tool.name for tool in self.call.tools}
        messages = list(self.call.messages)
        if {call.name for message in messages for call in message.calls} - offered:
            messages = [_with_safe_names(message, offered) for message in messages]
        if any(message.files for message in messages):
            messages = [self._without_withheld(m) if m.files else m for m in messages]
            # Chat Completions has only text in a result. On the other two APIs,
            # llama.cpp refuses an image there or leaves it out.
            if self.api == "chat" or not self.endpoint.is_first_party:
                messages = list(with_files_after_results(messages))
        # Only an API's own maker is known to heed a response format.
        enforced = sends_format and self.endpoint.is_first_party
        if self.call.schema is None or enforced:
            return messages
        return _with_schema(messages, self.call.schema)


@lru_cache(maxsize=1024)
def _safe(name: str) -> str:
    """OpenAI refuses a dot in a past call's name, and Gemini a digit at its start."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:LONGEST_TOOL_NAME]


def _with_safe_names(message: Message, offered: set[str]) -> Message:
    calls = (
        call if call.name in offered else replace(call, name=_safe(call.name))
        for call in message.calls
    )
    return replace(message, calls=tuple(calls))


def _with_schema(messages: list[Message], schema: Json) -> list[Message]:
    has_system = messages[0].role == "system"
    system = messages[0].content if has_system else ""
    shown = json.dumps(schema, ensure_ascii=False)
    compact = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    if shown in system or compact in system:
        return messages
    system += f"\n\nAnswer with one JSON value only, which fits this schema: {shown}"
    rest = messages[1:] if has_system else messages
    return [Message("system", system.lstrip("\n")), *rest]

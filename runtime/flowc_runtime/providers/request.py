"""A model call as both wire formats need it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from flowc_runtime.core.effects import Message, ModelCall
from flowc_runtime.events import Listener
from flowc_runtime.providers.endpoints import Endpoint

Json = dict[str, Any]
Quirk = Literal[
    "no thinking",
    "no temperature",
    "other token limit",
    "no stream options",
    "no stream",
    "no encrypted reasoning",
    "no schema",
]
"""Something that a server has refused for a model, and that a call can do without."""


@dataclass(slots=True)
class Request:
    call: ModelCall
    model: str
    endpoint: Endpoint
    stream: bool
    hosted_code: bool
    emit: Listener
    mask: Callable[[str], str]
    quirks: frozenset[Quirk] = frozenset()

    @property
    def step(self) -> str:
        return "/".join(self.call.path)

    @property
    def effort(self) -> str | None:
        """Neither API takes a budget of thinking tokens, only a level."""
        thinking, tokens = self.call.thinking, self.call.thinking_tokens
        if "no thinking" in self.quirks or (thinking is None and tokens is None):
            return None
        if thinking is False or tokens == 0:
            return "none"
        if tokens is None or 2048 < tokens <= 8192:
            return "medium"
        return "low" if tokens <= 2048 else "high"

    @property
    def format(self) -> Json | None:
        if self.call.schema is None or "no schema" in self.quirks:
            return None
        return {"name": "answer", "strict": True, "schema": self.call.schema}

    @property
    def messages(self) -> tuple[Message, ...]:
        """Where a server takes no response format, the schema goes in the prompt."""
        messages = self.call.messages
        if self.call.schema is None or self.format or messages[-1].role != "user":
            return messages
        schema = json.dumps(self.call.schema, ensure_ascii=False, separators=(",", ":"))
        asked = f"{messages[-1].content}\n\nAnswer in JSON that fits: {schema}"
        return (*messages[:-1], Message("user", asked))

    def common(self) -> Json:
        body: Json = {"model": self.model}
        if self.call.temperature is not None and "no temperature" not in self.quirks:
            body["temperature"] = self.call.temperature
        if self.stream and "no stream" not in self.quirks:
            body["stream"] = True
        return body

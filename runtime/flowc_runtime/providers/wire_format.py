"""A reply as it comes in, whichever API it comes over."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import Call, Reply
from flowc_runtime.events import ReasoningDelta, TextDelta
from flowc_runtime.providers.request import Json, Request

Finish = Literal["stop", "length", "filtered", "refused"]

_OPEN, _CLOSE = "<think>", "</think>"
_BYTES_PER_TOKEN = 4


class WireFormat(ABC):
    path: ClassVar[str]
    ends_at_done: ClassVar[bool] = False
    """Whether `[DONE]` is enough to show that a stream is whole."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.ended = False
        """Whether the server has said that this is all."""
        self.from_ollama = request.endpoint.is_ollama
        self.input_tokens = self.output_tokens = 0
        self._step, self._key = request.step, request.call.key
        self._emit = request.emit if request.stream else None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._stage: Literal["start", "thinking", "thought", "answer"] = "start"
        self._undecided = ""

    @abstractmethod
    def body(self) -> Json:
        """What to send."""

    @abstractmethod
    def take_whole(self, data: Json) -> None:
        """Takes a reply that was not streamed."""

    @abstractmethod
    def take_event(self, data: Json) -> None:
        """Takes one event of a stream."""

    @abstractmethod
    def reply(self) -> Reply:
        """What has been taken, once it has `ended`."""

    def add_reasoning(self, text: str) -> None:
        if text:
            self._reasoning.append(text)
            if self._emit:
                self._emit(ReasoningDelta(self._step, self._key, text))

    def add_text(self, text: str) -> None:
        if self._stage != "answer":
            text = self._after_thought(self._undecided + text)
        if text:
            self._text.append(text)
            if self._emit:
                self._emit(TextDelta(self._step, self._key, text))

    def _after_thought(self, text: str) -> str:
        """Sets a leading `<think>` block apart, however it is split into pieces."""
        self._undecided = ""
        if self._stage == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._stage, text = "thinking", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start):
                self._undecided = text
                return ""
        if self._stage == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            tag = thought.rfind("<")
            if closed:
                self._stage = "thought"
            elif tag >= 0 and _CLOSE.startswith(thought[tag:]):
                thought, self._undecided = thought[:tag], thought[tag:]
            self.add_reasoning(thought)
        if self._stage == "thought":
            text = text.lstrip()
        if text:
            self._stage = "answer"
        return text

    def identified(self, calls: Iterable[tuple[str, str, str]]) -> tuple[Call, ...]:
        """Gives a call a new id where its own is empty, or used in the conversation."""
        result: list[Call] = []
        used: set[str] | None = None
        for given, name, arguments in calls:
            if used is None:
                used = {c.id for m in self.request.call.messages for c in m.calls}
            identifier = given
            while not identifier or identifier in used:
                seed = ascii((self._key, len(result), identifier))
                # Mistral's templates take nine letters and digits, and nothing else.
                identifier = digest(seed)[:9]
            used.add(identifier)
            result.append(Call(identifier, name, arguments))
        return tuple(result)

    def assemble(
        self, calls: tuple[Call, ...], finish: Finish, refusal: str, carry: Json | None
    ) -> Reply:
        if self._undecided:
            add = self.add_reasoning if self._stage == "thinking" else self.add_text
            self._stage = "answer"
            add(self._undecided)
        text, reasoning = "".join(self._text), "".join(self._reasoning).strip()
        if refusal:
            text, finish = refusal, "refused"
        written = [text, reasoning, *(call.name + call.arguments for call in calls)]
        return Reply(
            text,
            calls,
            finish,
            reasoning,
            carry,
            self.input_tokens
            or _estimate([json.dumps(self.body(), ensure_ascii=False)]),
            self.output_tokens or _estimate(written),
        )


def as_arguments(given: Any) -> str:
    """Some servers give a call's arguments as an object."""
    if given is None or isinstance(given, str):
        return given or ""
    return json.dumps(given, ensure_ascii=False)


def _estimate(texts: list[str]) -> int:
    """For a server that reports no usage, so that limits still hold."""
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return -(-size // _BYTES_PER_TOKEN)

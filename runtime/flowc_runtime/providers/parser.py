"""What the parsers of all APIs share: text, reasoning, calls and usage become a `Reply`."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import Call, Reply
from flowc_runtime.definitions.values import each_text
from flowc_runtime.events import ReasoningDelta, TextDelta, TextRetracted
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.request import Json, Request
from flowc_runtime.providers.think_tags import (
    LeadingThinkBlock,
    split_at_lone_closing_tag,
)

Finish = Literal["stop", "length", "filtered", "refused", "other"]

_BYTES_PER_TOKEN = 4
# One table for all APIs, as gateways pass on the reason of the provider behind them.
_REASONS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token complete completed "
    "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens",
    "filtered": "content_filter safety recitation sensitive prohibited_content",
    "refused": "refusal",
}
_FINISHES = {name: kind for kind, names in _REASONS.items() for name in names.split()}
_BROKEN_OFF = (
    "error",
    "abort",
    "network_error",
    "insufficient_system_resource",
    "malformed_function_call",
    "schema_enforcement_failed",
)


class TokenCounts(NamedTuple):
    input: int = 0
    """With those read from the cache and those written to it."""
    output: int = 0
    cached: int = 0
    cache_write: int = 0


class ReplyParser(ABC):
    """A subclass reads its API's JSON into these fields, `add_text` and `add_reasoning`.

    It raises `ErrorInReply` for an error that the server reports.
    """

    ends_at_done: ClassVar[bool] = False
    """Whether `[DONE]` is enough to show that a stream is whole."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.ended = False
        """Whether the server has said that this is all."""
        self.was_cut = False
        """Whether the server took the request, and its answer broke off on the way."""
        self.argument_size = 0
        """Of the calls that have been streamed so far."""
        self.finish_reason = ""
        self.refusal = ""
        self.tokens = TokenCounts()
        self.from_ollama = request.endpoint.name == "ollama"
        self._step, self._key = request.step, str(request.call.key)
        self._emit = request.emit if request.deltas else None
        self._text, self._reasoning = _Pieces(), _Pieces()
        self._think_block = LeadingThinkBlock()

    @abstractmethod
    def parse_response(self, data: Json) -> None:
        """Reads a reply that was not streamed."""

    @abstractmethod
    def parse_event(self, data: Json) -> None:
        """Reads one event of a stream."""

    @abstractmethod
    def finish(self) -> tuple[tuple[Call, ...], Json | None]:
        """Once it has `ended`: its tool calls, and what must go back on the next turn."""

    def add_reasoning(self, text: str) -> None:
        if (text := self._reasoning.add(text)) and self._emit:
            self._emit(ReasoningDelta(self._step, self._key, text))

    def add_text(self, text: str) -> None:
        if self._think_block.stage != "answer":
            reasoning, text = self._think_block.split(text)
            self.add_reasoning(reasoning)
        if (text := self._text.add(text)) and self._emit:
            self._emit(TextDelta(self._step, self._key, text))

    def replace_text(self, text: str) -> None:
        """For text that turns out not to be the answer after it was reported as that."""
        if self._emit and self._text.joined():
            self._emit(TextRetracted(self._step, self._key))
        self._text, self._think_block = _Pieces(), LeadingThinkBlock()
        self.add_text(text)

    def with_unique_ids(self, calls: Iterable[Call]) -> tuple[Call, ...]:
        """Gives a call a new id where its own is empty, or used in the conversation."""
        result: list[Call] = []
        used: set[str] | None = None
        for call in calls:
            if used is None:
                used = {c.id for m in self.request.call.messages for c in m.calls}
            identifier = call.id
            while not identifier or identifier in used:
                seed = ascii((self._key, len(result), identifier))
                # Mistral's templates take nine letters and digits, and nothing else.
                identifier = digest(seed)[:9]
            used.add(identifier)
            result.append(Call(identifier, *map(_valid, (call.name, call.arguments))))
        return tuple(result)

    def reply(self, request_bytes: int) -> Reply:
        calls, carry = self.finish()
        if (reason := self.finish_reason.lower()) in _BROKEN_OFF:
            raise ProviderError(
                f"the server broke off its answer ({reason})", "broken reply"
            )
        self._flush()
        if parts := split_at_lone_closing_tag(self._text.joined()):
            self.add_reasoning(parts[0])
            self.replace_text(parts[1])
            self._flush()
        text, reasoning = self._text.joined(), self._reasoning.joined().strip()
        finish = _FINISHES.get(reason, "other")
        if self.refusal:
            text, finish = _valid(self.refusal), "refused"
        written = [text, reasoning, *(call.name + call.arguments for call in calls)]
        tokens = self.tokens
        return Reply(
            text,
            calls,
            finish,
            reasoning,
            carry and each_text(_valid, carry),
            tokens.input or _estimate(request_bytes),
            tokens.output or _estimate(len("".join(written).encode())),
            cached_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_write,
            finish_reason=reason if finish == "other" else "",
        )

    def paid_so_far(self, request_bytes: int) -> Reply | None:
        """The tokens of a reply that will not be used, if the model had begun on it."""
        tokens, written = self.tokens, self._text.joined() + self._reasoning.joined()
        size = len(written.encode()) + self.argument_size
        if not (size or any(tokens) or self.was_cut):
            return None
        # Before the end, the server's count of the output is missing or behind.
        is_final = self.ended and tokens.output
        output = tokens.output if is_final else max(tokens.output, _estimate(size))
        return Reply(
            "",
            input_tokens=tokens.input or _estimate(request_bytes),
            output_tokens=output,
            cached_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_write,
        )

    def _flush(self) -> None:
        reasoning, text = self._think_block.rest()
        self._think_block.stage = "answer"
        self.add_reasoning(reasoning)
        self.add_text(text)


class _Pieces:
    """Streamed text, in which a character may be split into halves of a surrogate pair."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._half = ""

    def add(self, text: str) -> str:
        """Gives the whole characters that this piece brings."""
        if self._half or not text.isascii():
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = _valid(text)
        self._pieces.append(text)
        return text

    def joined(self) -> str:
        return "".join(self._pieces) + _valid(self._half)


def as_arguments(given: Any) -> str:
    """A call's arguments as JSON text, though a server may give them as an object."""
    if given is None or isinstance(given, str):
        return given or ""
    return json.dumps(given, ensure_ascii=False)


def openai_token_counts(usage: Json, input: str, output: str) -> TokenCounts:
    """OpenAI's two APIs differ only in their words for input and output."""
    read = int(usage.get(f"{input}_tokens") or 0)
    written = int(usage.get(f"{output}_tokens") or 0)
    if read:  # Gemini's thinking shows only in the total.
        written = max(written, int(usage.get("total_tokens") or 0) - read)
    details = usage.get(f"{input}_tokens_details") or {}
    cached = details.get("cached_tokens")
    # The second is LiteLLM's name for it.
    new = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return TokenCounts(read, written, int(cached or 0), int(new or 0))


def _valid(text: str) -> str:
    """Joins surrogate pairs. Half of one, which nothing could store, becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _estimate(size: int) -> int:
    """Tokens, for a server that reports no usage, so that limits still hold."""
    return -(-size // _BYTES_PER_TOKEN)

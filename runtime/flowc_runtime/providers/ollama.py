"""Noticing that Ollama has cut a prompt, which it does without a word."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from flowc_runtime.core.effects import Message
from flowc_runtime.providers.endpoints import without_version
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.parser import ReplyParser
from flowc_runtime.providers.request import Json, Request

_WORD = re.compile(r"\w\S*")
_TEMPLATE_TOKENS = 64
_SMALLEST_CONTEXT = 256


class TruncationCheck:
    def __init__(self, fetch: Callable[[str, Json | None], Awaitable[Any]]) -> None:
        self._fetch = fetch
        self._may_be_ollama = True

    async def check(self, parser: ReplyParser) -> None:
        request, read = parser.request, parser.tokens.input
        # Ollama signs its replies on Chat Completions only.
        unsigned = request.api != "chat" and not request.endpoint.is_first_party
        if not read or not (parser.from_ollama or (unsigned and self._may_be_ollama)):
            return
        messages = request.messages(sends_format=False)
        most, cut = _most_tokens(messages, read), None
        if most >= _SMALLEST_CONTEXT:
            cut = await self._overflows(request, messages, most)
        if cut is None and parser.from_ollama:
            # No tokenizer has fewer tokens than words, so a whole prompt is never blamed.
            cut = read < sum(len(_WORD.findall(m.content)) for m in messages)
        if cut:
            raise ProviderError(
                f"Ollama cut the prompt to {read} tokens to fit its context, so the model "
                "did not see all of it; start Ollama with a larger OLLAMA_CONTEXT_LENGTH, "
                "or lower contextBudget.maxInputTokens"
            )

    async def _overflows(
        self, request: Request, messages: list[Message], most: int
    ) -> bool | None:
        """By Ollama's own API. None if that is out of reach."""
        root = without_version(request.endpoint.address)
        names = (request.model.lower(), f"{request.model.lower()}:latest")
        match await self._fetch(root.at("/api/ps"), None):
            case {"models": list(models)}:
                loaded = [m for m in models if str(m.get("name")).lower() in names]
            case _:
                self._may_be_ollama = False
                return None
        if not loaded or not (context := loaded[0].get("context_length")):
            return None
        if most < context:
            return False
        # The prompt is still in the cache, so this costs about one token.
        probe: Json = {
            "model": request.model,
            "messages": [_native(message) for message in messages],
            "tools": [tool.as_function() for tool in request.call.tools],
            "stream": False,
            "truncate": False,
            "options": {"num_predict": 1},
        }
        match await self._fetch(root.at("/api/chat"), probe):
            case {"error": str(error)} if "context" in error:
                return True
        return None


def _most_tokens(messages: list[Message], read: int) -> int:
    """A context larger than this has cut nothing.

    Ollama drops old messages until the rest fits, so the last that it dropped would
    have overflowed with what was read. Then it cuts into a message too long by itself.
    """
    said = (
        m.content + "".join(c.name + c.arguments for c in m.calls) for m in messages
    )
    sizes = [len(text.encode(errors="replace")) for text in said]
    droppable = (n for n, m in zip(sizes, messages[:-1]) if m.role != "system")
    return max(read + max(droppable, default=0) + _TEMPLATE_TOKENS, sum(sizes) // 2)


def _native(message: Message) -> Json:
    calls = [
        {"function": {"name": call.name, "arguments": json.loads(call.arguments)}}
        for call in message.calls
    ]
    return {"role": message.role, "content": message.content, "tool_calls": calls}

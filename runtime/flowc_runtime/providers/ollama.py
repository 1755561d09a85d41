"""Noticing that Ollama has cut a prompt, which it does without a word."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from flowc_runtime.core.effects import Message
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.request import Json, Request
from flowc_runtime.providers.wire_format import WireFormat

if TYPE_CHECKING:
    from flowc_runtime.providers.client import ModelClient

_WORD = re.compile(r"\w\S*")
_TEMPLATE_TOKENS = 64
_SMALLEST_CONTEXT = 256


async def check_not_cut(client: ModelClient, wire: WireFormat) -> None:
    request, read, endpoint = wire.request, wire.input_tokens, wire.request.endpoint
    # Ollama signs its chat replies, but not those of the Responses API.
    unsigned = endpoint.api == "responses" and not endpoint.is_own
    if not read or not (wire.from_ollama or (unsigned and client.may_be_ollama)):
        return
    most, cut = _most_tokens(request.messages, read), None
    if most >= _SMALLEST_CONTEXT:
        cut = await _ask_ollama(client, request, most)
    if cut is None and wire.from_ollama:
        # No tokenizer has fewer tokens than words, so this never blames a whole prompt.
        cut = read < sum(len(_WORD.findall(m.content)) for m in request.messages)
    if cut:
        raise ProviderError(
            f"Ollama cut the prompt to {read} tokens to fit its context, so the model "
            "did not see all of it; start Ollama with a larger OLLAMA_CONTEXT_LENGTH, "
            "or lower contextBudget.maxInputTokens"
        )


def _most_tokens(messages: tuple[Message, ...], read: int) -> int:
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


async def _ask_ollama(client: ModelClient, request: Request, most: int) -> bool | None:
    """Whether the prompt overflows, by Ollama's own API. None if that is out of reach."""
    address = request.endpoint.address
    root = address._replace(url=address.url.rstrip("/").removesuffix("/v1"))
    names = (request.model.lower(), f"{request.model.lower()}:latest")
    match await client.ask(root.at("/api/ps")):
        case {"models": list(models)}:
            loaded = [m for m in models if str(m.get("name")).lower() in names]
        case _:
            client.may_be_ollama = False
            return None
    if not loaded or not (context := loaded[0].get("context_length")):
        return None
    if most < context:
        return False
    # The prompt is still in the cache, so this costs about one token.
    probe: Json = {
        "model": request.model,
        "messages": [_native(message) for message in request.messages],
        "tools": [tool.as_function() for tool in request.call.tools],
        "stream": False,
        "truncate": False,
        "options": {"num_predict": 1},
    }
    match await client.ask(root.at("/api/chat"), probe):
        case {"error": str(error)} if "context" in error:
            return True
    return None


def _native(message: Message) -> Json:
    calls = [
        {"function": {"name": call.name, "arguments": json.loads(call.arguments)}}
        for call in message.calls
    ]
    return {"role": message.role, "content": message.content, "tool_calls": calls}

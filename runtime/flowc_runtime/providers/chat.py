"""Chat Completions, as OpenAI and the servers that imitate it speak it."""

from __future__ import annotations

from dataclasses import dataclass, field

from pydantic_core import from_json

from flowc_runtime.core.effects import Message, Reply
from flowc_runtime.providers.errors import ProviderError, reported
from flowc_runtime.providers.request import Json, Request
from flowc_runtime.providers.wire_format import Finish, WireFormat, as_arguments

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "filtered",
    "safety": "filtered",
    "recitation": "filtered",
    "refusal": "refused",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_REASONING = ("reasoning_content", "reasoning")


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class Chat(WireFormat):
    path = "/chat/completions"
    ends_at_done = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._finish = self._refusal = ""
        self._calls: list[_PartialCall] = []
        self._at_index: dict[object, _PartialCall] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._extra: Json = {}

    def body(self) -> Json:
        request, call = self.request, self.request.call
        body, endpoint = request.common(), request.endpoint
        body["messages"] = [_message(message) for message in request.messages]
        if "stream" in body and "no stream options" not in request.quirks:
            body["stream_options"] = {"include_usage": True}
        if call.tools:
            body["tools"] = [tool.as_function() for tool in call.tools]
        if wanted := request.format:
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if call.max_output_tokens is not None:
            # Ollama ignores the newer name; OpenAI's reasoning models refuse the older.
            newer = endpoint.is_own != ("other token limit" in request.quirks)
            name = "max_completion_tokens" if newer else "max_tokens"
            body[name] = call.max_output_tokens
        if effort := request.effort:
            body["reasoning_effort"] = effort
            if endpoint.address.url.startswith("http:") and not endpoint.is_ollama:
                # Self-hosted servers leave thinking to the model's chat template.
                body["chat_template_kwargs"] = {"enable_thinking": effort != "none"}
        return body

    def take_whole(self, data: Json) -> None:
        if "choices" not in data and not data.get("error"):
            raise KeyError("choices")
        self.take_event(data, "message")
        self.ended = True

    def take_event(self, data: Json, part: str = "delta") -> None:
        if error := data.get("error"):
            raise reported(error, self.request)
        if usage := data.get("usage"):
            self.input_tokens = int(usage.get("prompt_tokens") or 0)
            self.output_tokens = int(usage.get("completion_tokens") or 0)
            self.from_ollama |= data.get("system_fingerprint") == "fp_ollama"
        if not (choices := data.get("choices")):
            return
        choice = choices[0]
        if delta := choice.get(part):
            content = delta.get("content")
            if len(delta) > 1 or content is None:
                self._take_other_fields(delta, whole=part == "message")
            if isinstance(content, str):
                self.add_text(content)
            elif content:
                self._take_parts(content)
        if finish := choice.get("finish_reason"):
            self._finish, self.ended = finish.lower(), True

    def reply(self) -> Reply:
        if self._finish in _BROKEN_OFF:
            raise ProviderError(
                f"the server broke off its answer ({self._finish})", retryable=True
            )
        calls = self.identified(
            (c.id, c.name, "".join(c.arguments)) for c in self._calls
        )
        # DeepSeek and Gemini refuse the next turn unless these come back with it.
        fields = {k: "".join(v) for k, v in self._thoughts.items()} | self._extra
        extras = {c.id: p.extra for c, p in zip(calls, self._calls) if p.extra}
        carry = (
            {"fields": fields, "calls": extras}
            if calls and (fields or extras)
            else None
        )
        finish = _FINISHES.get(self._finish, "stop")
        return self.assemble(calls, finish, self._refusal, carry)

    def _take_other_fields(self, delta: Json, whole: bool) -> None:
        for name in _REASONING:
            if isinstance(thought := delta.get(name), str):
                self._thoughts.setdefault(name, []).append(thought)
                if thought:
                    self.add_reasoning(thought)
                    break
        if refusal := delta.get("refusal"):
            self._refusal += refusal
        if details := delta.get("reasoning_details"):
            self._extra.setdefault("reasoning_details", []).extend(details)
        if extra := delta.get("extra_content"):
            self._extra["extra_content"] = extra
        for piece in delta.get("tool_calls") or ():
            self._take_call(piece, whole)

    def _take_parts(self, parts: list[Json]) -> None:
        for part in parts:
            if part.get("type") == "thinking":
                thought = part["thinking"]
                if not isinstance(thought, str):
                    thought = "".join(piece.get("text", "") for piece in thought)
                self.add_reasoning(thought)
            else:
                self.add_text(part.get("text") or "")

    def _take_call(self, piece: Json, whole: bool) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        identifier, name = str(piece.get("id") or ""), function.get("name") or ""
        arguments = as_arguments(function.get("arguments"))
        call = self._at_index.get(index)
        if call is None and index is None and self._calls:
            call = self._calls[-1]
        if whole or call is None or _begins_another(call, identifier, name, arguments):
            call = self._at_index[index] = _PartialCall()
            self._calls.append(call)
        call.id, call.name = call.id or identifier, call.name or name
        call.arguments.append(arguments)
        if extra := piece.get("extra_content"):
            call.extra["extra_content"] = extra


def _begins_another(call: _PartialCall, id: str, name: str, arguments: str) -> bool:
    """Some servers give every call the same index and id, or repeat the name."""
    if not (name and call.name):
        return False
    if name != call.name or (id and call.id and id != call.id):
        return True
    if id and id == call.id and not arguments:
        return False
    try:
        from_json("".join(call.arguments))
    except ValueError:
        return False
    return True


def _message(message: Message) -> Json:
    wire: Json = {"role": message.role, "content": message.content}
    if message.call_id:
        wire["tool_call_id"] = message.call_id
    elif message.calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
        if carry := message.carry:
            wire |= carry.get("fields", {})
            for call in wire["tool_calls"]:
                call |= carry.get("calls", {}).get(call["id"], {})
    return wire

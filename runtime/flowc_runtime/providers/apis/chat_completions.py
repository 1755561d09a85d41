"""Chat Completions, as OpenAI and the servers that imitate it speak it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from flowc_runtime.core.effects import Call, Message, Tool
from flowc_runtime.definitions.files import File
from flowc_runtime.providers.errors import ErrorInReply
from flowc_runtime.providers.files import data_url, parts, pdf_name
from flowc_runtime.providers.parser import (
    ReplyParser,
    as_arguments,
    openai_token_counts,
)
from flowc_runtime.providers.request import Json, Request

if TYPE_CHECKING:
    import httpx2
    from openai.types import chat
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase

    from flowc_runtime.environment.extras import Extra
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.protocol import Sdk

_REASONING_FIELDS = ("reasoning_content", "reasoning")


class ChatCompletions:
    path = "/chat/completions"
    package = "openai"
    extra: Extra | None = None

    def connect(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> Sdk:
        from flowc_runtime.providers.apis.openai_sdk import OpenAISdk

        return OpenAISdk(endpoint, http)

    def reply_parser(self, request: Request) -> ReplyParser:
        return _Parser(request)

    def build_request(self, request: Request) -> Mapping[str, object]:
        endpoint, schema = request.endpoint, request.schema
        messages = request.outgoing(schema)
        body: CompletionCreateParamsBase = {
            "model": request.model,
            "messages": [_message(message) for message in messages],
        }
        more: Json = {}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.stream:
            more["stream"] = True
            if request.allows("stream options"):
                body["stream_options"] = {"include_usage": True}
        if tools := request.tools:
            body["tools"] = [_tool(tool) for tool in tools]
            if request.forbids_calls:
                body["tool_choice"] = "none"
        if schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        if (most := request.call.max_output_tokens) is not None:
            # Ollama ignores the newer name; OpenAI's reasoning models refuse the older.
            if endpoint.is_first_party == request.allows("token limit's name"):
                body["max_completion_tokens"] = most
            else:
                body["max_tokens"] = most
        if effort := request.effort:
            body["reasoning_effort"] = effort
        is_local = (
            endpoint.address.url.startswith("http:") and endpoint.name != "ollama"
        )
        if request.wanted_effort and is_local and request.allows("template arguments"):
            # Self-hosted servers leave thinking to the model's chat template.
            thinks = (effort or request.wanted_effort) != "none"
            more["chat_template_kwargs"] = {"enable_thinking": thinks}
        return {**body, **more}


def _tool(tool: Tool) -> chat.ChatCompletionFunctionToolParam:
    return {
        "type": "function",
        "function": {
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        },
    }


def _part(part: str | File) -> chat.ChatCompletionContentPartParam:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.kind == "image":
        return {"type": "image_url", "image_url": {"url": data_url(part)}}
    return {
        "type": "file",
        "file": {"filename": pdf_name(part), "file_data": data_url(part)},
    }


def _message(message: Message) -> chat.ChatCompletionMessageParam:
    text = message.content
    match message.role:
        case "system":
            return {"role": "system", "content": text}
        case "user" if message.files:
            return {"role": "user", "content": [*map(_part, parts(message))]}
        case "user":
            return {"role": "user", "content": text}
        case "tool":
            return {"role": "tool", "content": text, "tool_call_id": message.call_id}
    turn: chat.ChatCompletionAssistantMessageParam = {
        "role": "assistant",
        "content": text,
    }
    if message.calls:
        carry = message.carry or {}
        turn["tool_calls"] = [_call(call, carry) for call in message.calls]
        turn.update(carry.get("fields", {}))
    return turn


def _call(call: Call, carry: Json) -> chat.ChatCompletionMessageFunctionToolCallParam:
    param: chat.ChatCompletionMessageFunctionToolCallParam = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
    }
    if carry:
        param.update(carry.get("calls", {}).get(call.id, {}))
    return param


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """Some servers give every call the same index and id, or repeat the name."""
        if not (name and self.name):
            return False
        if name != self.name or (id and self.id and id != self.id):
            return True
        if id and id == self.id and not arguments:
            return False
        try:
            json.loads("".join(self.arguments))
        except (ValueError, RecursionError):
            return False
        return True


class _Parser(ReplyParser):
    ends_at_done = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.finish_reason = "stop"  # Some servers give none for a whole answer.
        self._calls: list[_PartialCall] = []
        self._at_index: dict[object, _PartialCall] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._extra: Json = {}

    def parse_response(self, data: Json) -> None:
        if "choices" not in data and not data.get("error"):
            raise KeyError("choices")
        self.parse_event(data, "message")
        self.ended = True

    def parse_event(self, data: Json, part: str = "delta") -> None:
        if error := data.get("error"):
            raise ErrorInReply(error)
        if usage := data.get("usage"):
            self.tokens = openai_token_counts(usage, "prompt", "completion")
            self.from_ollama |= data.get("system_fingerprint") == "fp_ollama"
        if not (choices := data.get("choices")):
            return
        choice = choices[0]
        if delta := choice.get(part):
            content = delta.get("content")
            if len(delta) > 1 or content is None:
                self._parse_other_fields(delta, whole=part == "message")
            if isinstance(content, str):
                self.add_text(content)
            elif content:
                self._parse_parts(content)
        if reason := choice.get("finish_reason"):
            if error := choice.get("error"):
                raise ErrorInReply(error)
            # A gateway may close with `stop` after the reason that counts.
            if self.finish_reason == "stop":
                self.finish_reason = reason
            self.ended = True

    def finish(self) -> tuple[tuple[Call, ...], Json | None]:
        calls = self.with_unique_ids(
            Call(call.id, call.name, "".join(call.arguments)) for call in self._calls
        )
        # DeepSeek and Gemini refuse the next turn unless these come back with it.
        fields = {k: "".join(v) for k, v in self._thoughts.items()} | self._extra
        extras = {c.id: p.extra for c, p in zip(calls, self._calls) if p.extra}
        carries = calls and (fields or extras)
        return calls, {"fields": fields, "calls": extras} if carries else None

    def _parse_other_fields(self, delta: Json, whole: bool) -> None:
        for name in _REASONING_FIELDS:
            if isinstance(thought := delta.get(name), str):
                self._thoughts.setdefault(name, []).append(thought)
                if thought:
                    self.add_reasoning(thought)
                    break
        if refusal := delta.get("refusal"):
            self.refusal += refusal
        for detail in delta.get("reasoning_details") or ():
            details = self._extra.setdefault("reasoning_details", [])
            if whole or not _join_detail(details, detail):
                details.append(detail)
        if extra := delta.get("extra_content"):
            self._extra["extra_content"] = extra
        for piece in delta.get("tool_calls") or ():
            self._parse_call(piece, whole)

    def _parse_parts(self, parts: list[Json]) -> None:
        for part in parts:
            if part.get("type") == "thinking":
                thought = part["thinking"]
                if not isinstance(thought, str):
                    thought = "".join(piece.get("text", "") for piece in thought)
                self.add_reasoning(thought)
            else:
                self.add_text(part.get("text") or "")

    def _parse_call(self, piece: Json, whole: bool) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        identifier, name = str(piece.get("id") or ""), function.get("name") or ""
        arguments = as_arguments(function.get("arguments"))
        call = self._at_index.get(index)
        if call is None and index is None and self._calls:
            call = self._calls[-1]
        if whole or call is None or call.is_followed_by(identifier, name, arguments):
            call = self._at_index[index] = _PartialCall()
            self._calls.append(call)
        call.id, call.name = call.id or identifier, call.name or name
        call.arguments.append(arguments)
        self.argument_size += len(arguments)
        if extra := piece.get("extra_content"):
            call.extra["extra_content"] = extra


def _join_detail(details: list[Json], piece: Json) -> bool:
    """Adds a piece of OpenRouter's reasoning to the one that it goes on from, if any."""
    kind, index = piece.get("type"), piece.get("index")
    if kind == "reasoning.encrypted":  # Each of these comes whole.
        return False
    for detail in reversed(details):
        if (detail.get("type"), detail.get("index")) == (kind, index):
            for name, value in piece.items():
                if value and name in ("text", "summary"):
                    detail[name] = (detail.get(name) or "") + value
                elif value:
                    detail[name] = value
            return True
    return False

"""Anthropic's Messages API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from flowc_runtime.core.effects import Call, Message, Tool
from flowc_runtime.definitions.files import File
from flowc_runtime.providers.errors import ErrorInReply
from flowc_runtime.providers.files import parts
from flowc_runtime.providers.parser import ReplyParser, TokenCounts, as_arguments
from flowc_runtime.providers.request import Json, Request

if TYPE_CHECKING:
    import httpx2
    from anthropic import types
    from anthropic.types.message_create_params import MessageCreateParamsBase

    from flowc_runtime.environment.extras import Extra
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.protocol import Sdk

    Part = types.TextBlockParam | types.ImageBlockParam | types.DocumentBlockParam
    Block = Part | types.ToolUseBlockParam | types.ToolResultBlockParam

# The API needs a limit. By the SDK's reckoning, a longer reply has to be streamed.
_MOST_UNSTREAMED_TOKENS = 21_333
_LEAST_BUDGET, _DEFAULT_BUDGET = 1024, 4096
_THINKING_BLOCKS = ("thinking", "redacted_thinking")


class AnthropicMessages:
    path = "/v1/messages"
    package = "anthropic"
    extra: Extra | None = "anthropic"

    def connect(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> Sdk:
        from flowc_runtime.providers.apis.anthropic_sdk import AnthropicSdk

        return AnthropicSdk(endpoint, http)

    def reply_parser(self, request: Request) -> ReplyParser:
        return _Parser(request)

    def build_request(self, request: Request) -> Mapping[str, object]:
        schema = _supported_schema(request.schema)
        messages = request.outgoing(schema)
        system = list(_text(messages.pop(0).content if _has_system(messages) else ""))
        turns = _turns(messages, request.model)
        if request.allows("cache marks"):
            _mark_for_caching(system, turns, bool(request.call.tools))
        most = _max_tokens(request)
        body: MessageCreateParamsBase = {
            "model": request.model,
            "max_tokens": most,
            "messages": [
                (
                    {"role": "assistant", "content": blocks}
                    if role == "assistant"
                    else {"role": "user", "content": blocks}
                )
                for role, blocks in turns
            ],
        }
        if system:
            body["system"] = system
        if tools := request.tools:
            body["tools"] = [_tool(tool) for tool in tools]
            if request.forbids_calls:
                body["tool_choice"] = {"type": "none"}
        config: types.OutputConfigParam = {}
        if schema:
            config["format"] = {"type": "json_schema", "schema": schema}
        if thinking := _thinking(request, most):
            body["thinking"] = thinking
            has_level = request.call.thinking_tokens or request.adjustments.effort
            effort = request.effort if thinking["type"] == "adaptive" else None
            if has_level and effort not in (None, "none", "minimal"):
                config["effort"] = effort
        if config:
            body["output_config"] = config
        more: Json = {}
        if request.temperature is not None:
            # The SDK no longer has it, but older models and other servers do.
            more["temperature"] = request.temperature
        if (
            request.stream
            or most > _MOST_UNSTREAMED_TOKENS
            and request.allows("stream")
        ):
            more["stream"] = True
        return {**body, **more}


def _has_system(messages: list[Message]) -> bool:
    return messages[0].role == "system"


def _supported_schema(schema: Json | None) -> Json | None:
    """The SDK moves what the API cannot enforce, such as `minimum`, to descriptions."""
    if schema is not None:
        from anthropic import transform_schema

        with suppress(ValueError):  # For a value of any type.
            return transform_schema(schema)
    return None


def _max_tokens(request: Request) -> int:
    call = request.call
    budget = (call.thinking_tokens or 0) if call.thinking is not False else 0
    unset = request.adjustments.max_tokens or _MOST_UNSTREAMED_TOKENS + budget
    return call.max_output_tokens or unset


def _thinking(request: Request, most: int) -> types.ThinkingConfigParam | None:
    """Some models take only a budget, and others only decide for themselves."""
    if request.effort is None:
        return None
    if request.effort == "none":
        return {"type": "disabled"}
    given = request.call.thinking_tokens
    budget = given or _DEFAULT_BUDGET
    budget = max(_LEAST_BUDGET, budget if budget < most else most // 2)
    may_budget = budget < most and request.allows("thinking budget")
    if may_budget and (given or not request.allows("adaptive thinking")):
        return {"type": "enabled", "budget_tokens": budget}
    return {"type": "adaptive"}


def _tool(tool: Tool) -> types.ToolParam:
    return {
        "name": tool.name,
        "description": tool.description,
        "input_schema": tool.parameters,
    }


def _turns(messages: list[Message], model: str) -> list[tuple[str, list[Any]]]:
    """Each turn's role and blocks. Tool results are the user's."""
    turns: list[tuple[str, list[Any]]] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1][0] != role:
            turns.append((role, []))
        turns[-1][1].extend(_blocks(message, model))
    return [(role, blocks or [*_text("(empty)")]) for role, blocks in turns]


def _blocks(message: Message, model: str) -> Iterator[Block]:
    if message.role == "tool":
        result: types.ToolResultBlockParam = {
            "type": "tool_result",
            "tool_use_id": _safe_id(message.call_id),
            "content": (
                [*map(_part, parts(message))] if message.files else message.content
            ),
        }
        if message.content.startswith("Error:"):
            result["is_error"] = True
        yield result
        return
    if message.files:
        yield from map(_part, parts(message))
        return
    text, calls = _text(message.content), map(_tool_use, message.calls)
    carry = message.carry or {}
    # Thinking goes back unchanged and in its place, to the model that signed it.
    for block in carry.get("blocks", ()) if carry.get("model") == model else ():
        if block["type"] in _THINKING_BLOCKS:
            yield block
        elif block["type"] == "text":
            yield from text
        elif call := next(calls, None):
            yield call
    yield from text
    yield from calls


def _part(part: str | File) -> Part:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.kind == "image":
        kind = cast(Any, part.media_type)  # Any other than these four was refused.
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": kind, "data": part.base64},
        }
    return {
        "type": "document",
        "title": part.name,
        "source": {
            "type": "base64",
            "media_type": "application/pdf",
            "data": part.base64,
        },
    }


def _text(text: str) -> Iterator[types.TextBlockParam]:
    """The API refuses a block that is blank."""
    if text.strip():
        yield {"type": "text", "text": text}


def _tool_use(call: Call) -> types.ToolUseBlockParam:
    return {
        "type": "tool_use",
        "id": _safe_id(call.id),
        "name": call.name,
        "input": json.loads(call.arguments or "{}"),
    }


def _safe_id(identifier: str) -> str:
    """A call may have come from another provider, before a fallback."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", identifier)


def _mark_for_caching(
    system: list[types.TextBlockParam],
    turns: list[tuple[str, list[Any]]],
    has_tools: bool,
) -> None:
    """Writing to the cache costs extra, so a lone question is not marked.

    The instructions are the same in each of an agent's calls. In a conversation, the
    last turn is marked to be written, and the user's turn before it to be read.
    """
    marked: list[Block] = [*system]
    if has_tools or turns[1:]:
        marked += [blocks[-1] for role, blocks in turns[-3:] if role == "user"]
    for block in marked:
        block["cache_control"] = {"type": "ephemeral"}


class _Parser(ReplyParser):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, list[str]] = {}
        self._usage: Json = {}

    def parse_response(self, data: Json) -> None:
        if error := data.get("error"):
            raise ErrorInReply(error)
        for index, block in enumerate(data["content"]):
            self._start_block(index, block)
        self._count(data.get("usage"))
        self._end(data)

    def parse_event(self, data: Json) -> None:
        match data.get("type"):
            case "content_block_delta":
                self._parse_delta(data["index"], data["delta"])
            case "content_block_start":
                self._start_block(data["index"], data["content_block"])
            case "message_start":
                self._count(data["message"].get("usage"))
            case "message_delta":
                self._count(data.get("usage"))
                if data["delta"].get("stop_reason"):
                    self._end(data["delta"])
            case "message_stop":
                self.ended = True
            case kind if kind == "error" or data.get("error") or "message" in data:
                raise ErrorInReply(data.get("error") or data)

    def finish(self) -> tuple[tuple[Call, ...], Json | None]:
        calls = self.with_unique_ids(
            Call(
                block.get("id") or "",
                block["name"],
                "".join(self._arguments[index]) or as_arguments(block.get("input")),
            )
            for index, block in self._blocks.items()
            if block["type"] == "tool_use"
        )
        blocks = [
            block if block["type"] in _THINKING_BLOCKS else {"type": block["type"]}
            for block in self._blocks.values()
            if block["type"] in (*_THINKING_BLOCKS, "text", "tool_use")
        ]
        if calls and any(block["type"] in _THINKING_BLOCKS for block in blocks):
            return calls, {"model": self.request.model, "blocks": blocks}
        return calls, None

    def _start_block(self, index: int, block: Json) -> None:
        self._blocks[index], self._arguments[index] = block, []
        if block["type"] == "text":
            self.add_text(block.get("text") or "")
        elif block["type"] == "thinking":
            self.add_reasoning(block.get("thinking") or "")

    def _parse_delta(self, index: int, delta: Json) -> None:
        match delta.get("type"):
            case "text_delta":
                self.add_text(delta["text"])
            case "input_json_delta":
                self._arguments[index].append(delta["partial_json"])
                self.argument_size += len(delta["partial_json"])
            case "thinking_delta":
                block = self._blocks[index]
                block["thinking"] = block.get("thinking", "") + delta["thinking"]
                self.add_reasoning(delta["thinking"])
            case "signature_delta":
                self._blocks[index]["signature"] = delta["signature"]

    def _end(self, message: Json) -> None:
        self.finish_reason, self.ended = message.get("stop_reason") or "", True
        if self.finish_reason == "refusal":
            details = message.get("stop_details") or {}
            self.refusal = details.get("explanation") or "it gave no reason"

    def _count(self, usage: Json | None) -> None:
        """A stream gives running totals, and may leave out those that stay the same."""
        self._usage |= {name: count for name, count in (usage or {}).items() if count}
        fresh, written, cached, stored = (
            int(self._usage.get(f"{name}_tokens", 0))
            for name in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        self.tokens = TokenCounts(fresh + cached + stored, written, cached, stored)

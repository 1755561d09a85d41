"""The Responses API. Nothing is stored at the provider, so reasoning is sent back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from flowc_runtime.core.effects import Call, Message, Tool
from flowc_runtime.definitions.files import File
from flowc_runtime.providers.errors import ErrorInReply, ProviderError
from flowc_runtime.providers.files import data_url, parts, pdf_name
from flowc_runtime.providers.parser import (
    ReplyParser,
    as_arguments,
    openai_token_counts,
)
from flowc_runtime.providers.request import Json, Request

if TYPE_CHECKING:
    import httpx2
    from openai.types import responses
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    from flowc_runtime.environment.extras import Extra
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.protocol import Sdk

_BETWEEN_MESSAGES = "\n\n"


class Responses:
    path = "/responses"
    package = "openai"
    extra: Extra | None = None

    def connect(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> Sdk:
        from flowc_runtime.providers.apis.openai_sdk import OpenAISdk

        return OpenAISdk(endpoint, http)

    def reply_parser(self, request: Request) -> ReplyParser:
        return _Parser(request)

    def build_request(self, request: Request) -> Mapping[str, object]:
        schema = request.schema
        messages = request.outgoing(schema)
        body: ResponseCreateParamsBase = {
            "model": request.model,
            "store": False,
            "input": [item for m in messages for item in _input(m, request)],
        }
        if request.temperature is not None:
            body["temperature"] = request.temperature
        tools: list[responses.ToolParam] = [_tool(tool) for tool in request.tools]
        if tools and request.forbids_calls:
            body["tool_choice"] = "none"
        if request.call.tools and request.allows("encrypted reasoning"):
            body["include"] = ["reasoning.encrypted_content"]
        if request.hosted_code:
            tools.append({"type": "code_interpreter", "container": {"type": "auto"}})
        if tools:
            body["tools"] = tools
        if schema:
            body["text"] = {
                "format": {
                    "type": "json_schema",
                    "name": "answer",
                    "strict": True,
                    "schema": schema,
                }
            }
        if request.call.max_output_tokens is not None:
            body["max_output_tokens"] = request.call.max_output_tokens
        if effort := request.effort:
            body["reasoning"] = {"effort": effort}
        return {**body, "stream": True} if request.stream else body


def _tool(tool: Tool) -> responses.FunctionToolParam:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        # This API would otherwise make every optional parameter required.
        "strict": False,
    }


def _input(
    message: Message, request: Request
) -> Iterator[responses.ResponseInputItemParam]:
    if message.role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.call_id,
            "output": (
                [*map(_output_part, parts(message))]
                if message.files
                else message.content
            ),
        }
    elif message.files:
        yield {"role": "user", "content": [*map(_part, parts(message))]}
    elif message.role != "assistant":
        yield {"role": message.role, "content": message.content}
    else:
        # One model cannot read another's reasoning.
        carry = message.carry or {}
        carry = carry if carry.get("model") == request.model else {}
        items, text = carry.get("items", []), message.content
        code = _of_type(items, "code_interpreter_call")
        if code and not request.allows("code container"):
            # The other items' ids are tied to these, so the turn goes back as text.
            items, text = [], _BETWEEN_MESSAGES.join([*map(_as_text, code), text])
        if items:
            yield from _replayed(message, items)
            return
        if text:
            said: responses.EasyInputMessageParam = {
                "type": "message",
                "role": "assistant",
                "content": text,
            }
            if phase := carry.get("phase"):
                said["phase"] = phase
            yield said
        yield from map(_call, message.calls)


def _part(part: str | File) -> responses.ResponseInputContentParam:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.kind == "image":
        return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
    return {
        "type": "input_file",
        "filename": pdf_name(part),
        "file_data": data_url(part),
    }


def _output_part(part: str | File) -> responses.ResponseFunctionCallOutputItemParam:
    """The SDK has other names for the same three shapes."""
    return cast("responses.ResponseFunctionCallOutputItemParam", _part(part))


def _replayed(message: Message, items: list[Json]) -> Iterator[Any]:
    """Items go back in their order and with their ids, but say what the history says."""
    text, calls = message.content, iter(message.calls)
    is_unchanged = text == _text_of(_of_type(items, "message"))
    for item in items:
        match item.get("type"):
            case "message" if not is_unchanged:
                if text:
                    part = {"type": "output_text", "text": text, "annotations": []}
                    yield item | {"content": [part]}
                text = ""
            case "function_call":
                if call := next(calls, None):
                    yield {**item, **_call(call)}
            case "reasoning" if not (
                item.get("encrypted_content") or item.get("content")
            ):
                pass  # An id alone points at something that was never stored.
            case _:
                yield item
    if text and not is_unchanged:
        yield {"type": "message", "role": "assistant", "content": text}
    yield from map(_call, calls)


def _call(call: Call) -> responses.ResponseFunctionToolCallParam:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
    }


def _as_text(code_call: Json) -> str:
    logs = "".join(each.get("logs") or "" for each in code_call.get("outputs") or ())
    return (
        "I ran this code in a container that has since expired, with its files and "
        f"variables:\n{code_call.get('code') or ''}\n{logs and f'It gave: {logs}'}"
    )


class _Parser(ReplyParser):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._items: list[Json] = []
        self._streamed: list[str] = []
        self._streamed_reasoning = self._in_commentary = self._failed = False

    def parse_event(self, data: Json) -> None:
        match data.get("type"):
            case "response.output_text.delta":
                if not self._in_commentary:
                    self._stream(data["delta"])
            case (
                "response.reasoning_text.delta"
                | "response.reasoning_summary_text.delta"
            ):
                self._streamed_reasoning = True
                self.add_reasoning(data["delta"])
            case "response.output_item.added" if data["item"].get("type") == "message":
                self._in_commentary = _is_commentary(data["item"])
                if self._streamed and not self._in_commentary:
                    self._stream(_BETWEEN_MESSAGES)
            case "response.function_call_arguments.delta":
                self.argument_size += len(data.get("delta") or "")
            case "response.output_item.done":
                self._items.append(data["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                status = data["type"].removeprefix("response.")
                self.parse_response({"status": status, **data["response"]})
            case kind if kind == "error" or data.get("error"):
                raise ErrorInReply(data.get("error") or data)

    def parse_response(self, data: Json) -> None:
        self.tokens = openai_token_counts(data.get("usage") or {}, "input", "output")
        if error := data.get("error"):
            raise ErrorInReply(error)
        self.ended = True
        self.finish_reason = status = data.get("status") or "completed"
        if status == "failed":
            self._failed = True  # Azure gives the cause in the event that follows.
            return
        if status not in ("completed", "incomplete"):
            raise ProviderError(f"the server left its answer {status}", "broken reply")
        self._items = data.get("output") or self._items or data["output"]
        if reason := (data.get("incomplete_details") or {}).get("reason"):
            self.finish_reason = reason
        elif self.tokens.output == self.request.call.max_output_tokens:
            self.finish_reason = "max_output_tokens"  # llama.cpp says `completed`.

    def finish(self) -> tuple[tuple[Call, ...], Json | None]:
        if self._failed:
            raise ErrorInReply(None)
        items = self._items
        calls = self.with_unique_ids(
            Call(i.get("call_id") or "", i["name"], as_arguments(i.get("arguments")))
            for i in _of_type(items, "function_call")
        )
        if not self._streamed_reasoning:
            thoughts = [
                part.get("text") or ""
                for item in _of_type(items, "reasoning")
                for part in item.get("content") or item.get("summary") or ()
            ]
            self.add_reasoning(_BETWEEN_MESSAGES.join(thoughts))
        messages = said = _of_type(items, "message")
        if not calls:  # Beside calls, commentary is no answer in any case.
            said = [item for item in messages if not _is_commentary(item)]
            if commentary := _text_of([*filter(_is_commentary, messages)]):
                self.add_reasoning(_BETWEEN_MESSAGES + commentary)
        if _text_of(messages) and _text_of(said) != "".join(self._streamed):
            self.replace_text(_text_of(said))
        self.refusal = "".join(
            part.get("refusal") or ""
            for m in messages
            for part in m.get("content") or ()
        )
        carry: Json = {}
        if said and (phase := said[-1].get("phase")):
            carry["phase"] = phase
        if calls and (carry or _of_type(items, "reasoning", "code_interpreter_call")):
            carry["items"] = items
        return calls, {"model": self.request.model, **carry} if carry else None

    def _stream(self, text: str) -> None:
        self._streamed.append(text)
        self.add_text(text)


def _of_type(items: list[Json], *kinds: str) -> list[Json]:
    return [item for item in items if item.get("type") in kinds]


def _is_commentary(item: Json) -> bool:
    return item.get("phase") == "commentary"


def _text_of(messages: list[Json]) -> str:
    texts = (
        "".join(part.get("text") or "" for part in message.get("content") or ())
        for message in messages
    )
    return _BETWEEN_MESSAGES.join(filter(None, texts))

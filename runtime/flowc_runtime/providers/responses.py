"""The Responses API. Nothing is stored at the provider, so reasoning is sent back."""

from __future__ import annotations

from collections.abc import Iterator

from flowc_runtime.core.effects import Call, Message, Reply
from flowc_runtime.providers.errors import ProviderError, reported
from flowc_runtime.providers.request import Json, Request
from flowc_runtime.providers.wire_format import Finish, WireFormat, as_arguments

_BETWEEN_MESSAGES = "\n\n"


class Responses(WireFormat):
    path = "/responses"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._items: list[Json] = []
        self._finish: Finish = "stop"
        self._streamed_text = self._streamed_reasoning = False

    def body(self) -> Json:
        request, call = self.request, self.request.call
        body = request.common() | {"store": False}
        body["input"] = [
            item for message in request.messages for item in self._input(message)
        ]
        tools: list[Json] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                # This API would otherwise make every optional parameter required.
                "strict": False,
            }
            for tool in call.tools
        ]
        if tools and "no encrypted reasoning" not in request.quirks:
            body["include"] = ["reasoning.encrypted_content"]
        if request.hosted_code:
            tools.append({"type": "code_interpreter", "container": {"type": "auto"}})
        if tools:
            body["tools"] = tools
        if wanted := request.format:
            body["text"] = {"format": {"type": "json_schema", **wanted}}
        if call.max_output_tokens is not None:
            body["max_output_tokens"] = call.max_output_tokens
        if effort := request.effort:
            body["reasoning"] = {"effort": effort}
        return body

    def take_event(self, data: Json) -> None:
        match data.get("type"):
            case "response.output_text.delta":
                self._streamed_text = True
                self.add_text(data["delta"])
            case (
                "response.reasoning_text.delta"
                | "response.reasoning_summary_text.delta"
            ):
                self._streamed_reasoning = True
                self.add_reasoning(data["delta"])
            case "response.output_item.added":
                if self._streamed_text and data["item"].get("type") == "message":
                    self.add_text(_BETWEEN_MESSAGES)
            case "response.output_item.done":
                self._items.append(data["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self.take_whole(data["response"])
            case kind if kind == "error" or data.get("error"):
                raise reported(data.get("error") or data, self.request)

    def take_whole(self, data: Json) -> None:
        if error := data.get("error"):
            raise reported(error, self.request)
        status = data.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise ProviderError(f"the server left its answer {status}", retryable=True)
        self._items = data.get("output") or self._items or data["output"]
        usage = data.get("usage") or {}
        self.input_tokens = int(usage.get("input_tokens") or 0)
        self.output_tokens = int(usage.get("output_tokens") or 0)
        if status == "incomplete":
            reason = (data.get("incomplete_details") or {}).get("reason")
            self._finish = "filtered" if reason == "content_filter" else "length"
        self.ended = True

    def reply(self) -> Reply:
        if not self._streamed_reasoning:
            thoughts = [
                part.get("text") or ""
                for item in self._of_type("reasoning")
                for part in item.get("content") or item.get("summary") or ()
            ]
            self.add_reasoning(_BETWEEN_MESSAGES.join(thoughts))
        messages = [item.get("content") or () for item in self._of_type("message")]
        if not self._streamed_text:
            texts = ("".join(p.get("text") or "" for p in parts) for parts in messages)
            self.add_text(_BETWEEN_MESSAGES.join(filter(None, texts)))
        refusal = "".join(p.get("refusal") or "" for parts in messages for p in parts)
        calls = self.identified(
            (
                item.get("call_id") or "",
                item["name"],
                as_arguments(item.get("arguments")),
            )
            for item in self._of_type("function_call")
        )
        carry = None
        if calls and self._of_type("reasoning", "code_interpreter_call"):
            carry = {"model": self.request.model, "items": self._items}
        return self.assemble(calls, self._finish, refusal, carry)

    def _of_type(self, *kinds: str) -> list[Json]:
        return [item for item in self._items if item.get("type") in kinds]

    def _input(self, message: Message) -> Iterator[Json]:
        if message.role == "tool":
            yield {
                "type": "function_call_output",
                "call_id": message.call_id,
                "output": message.content,
            }
        elif message.role != "assistant":
            yield {"role": message.role, "content": message.content}
        else:
            carry = message.carry or {}
            # One model cannot read another's reasoning.
            same_model = carry.get("model") == self.request.model
            yield from _turn(message, carry["items"] if same_model else [])


def _turn(message: Message, given: list[Json]) -> Iterator[Json]:
    """Items go back in their order and with their ids, but say what the history says."""
    text, calls = message.content, iter(message.calls)
    for item in given:
        match item.get("type"):
            case "message":
                if text:
                    part = {"type": "output_text", "text": text, "annotations": []}
                    yield item | {"content": [part]}
                text = ""
            case "function_call":
                if call := next(calls, None):
                    yield item | _call(call)
            case "reasoning" if not (
                item.get("encrypted_content") or item.get("content")
            ):
                pass  # An id alone points at something that was never stored.
            case _:
                yield item
    if text:
        yield {"type": "message", "role": "assistant", "content": text}
    yield from map(_call, calls)


def _call(call: Call) -> Json:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
    }

"""OpenAI's Chat Completions format, from the server's side."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import Response

from flowc_runtime.chat.messages import past_of, read
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.usage import Usage

Json = dict[str, Any]


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, **more: object) -> None:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.status = status
        self.body = {
            "error": {
                "message": message,
                "type": kind,
                "param": None,
                "code": code,
                **more,
            }
        }

    def response(self) -> Response:
        # The SDKs would send the request twice more, and each is a run that may act.
        return as_json(self.body, self.status, {"x-should-retry": "false"})


@dataclass(frozen=True)
class ChatRequest:
    model: str
    message: str
    history: list[Json]
    streams: bool
    streams_usage: bool

    @classmethod
    def parse(cls, body: bytes) -> ChatRequest:
        """Settings such as `temperature` and `tools` are the spec's, and are passed over."""
        try:
            match data := json.loads(body):
                case {"model": str(model), "messages": [*earlier, last]}:
                    history = [
                        {"content": None} | m if isinstance(m, dict) else m
                        for m in earlier
                    ]
                    past_of(history, "messages")
                    role, message = read(last, f"messages[{len(history)}]")
                case _:
                    raise SetupError("the request needs a `model`, and some `messages`")
            if role != "user" or not message.strip():
                raise SetupError(
                    "the last message must be the user's, and not be empty"
                )
            if data.get("n") not in (None, 1):
                raise SetupError("a workflow gives one answer, so `n` must be 1")
        except (ValueError, RecursionError) as error:
            raise Refusal(
                400, "invalid_json", f"the body is not JSON ({error})"
            ) from None
        except SetupError as error:
            raise Refusal(400, "invalid_request", str(error)) from None
        options = data.get("stream_options")
        with_usage = isinstance(options, dict) and bool(options.get("include_usage"))
        return cls(model, message, history, bool(data.get("stream")), with_usage)


@dataclass(frozen=True)
class Completion:
    model: str
    id: str = field(default_factory=lambda: f"chatcmpl-{os.urandom(12).hex()}")
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, text: str, finish: str, **more: object) -> Json:
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return {**vars(self), "object": "chat.completion", "choices": [choice], **more}

    def chunk(self, delta: Json, finish: str | None = None, **more: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        data = {**vars(self), "object": "chat.completion.chunk", "choices": [choice]}
        return as_event(data | more)


def usage_json(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def as_event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def as_json(
    data: Json, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    """In ASCII, as a model's text may hold half of a surrogate pair."""
    return Response(json.dumps(data), status, headers, "application/json")

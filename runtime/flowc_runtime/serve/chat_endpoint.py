"""`/v1/models` and `/v1/chat/completions`: each workflow that takes a text is a model."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp.server.transport_security import TransportSecurityMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from flowc_runtime import events
from flowc_runtime.api.options import Options
from flowc_runtime.chat.agent import WorkflowAgent
from flowc_runtime.core.errors import FlowError, SetupError, StepFailed, Waiting
from flowc_runtime.definitions.values import text
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.flow.execute import Result
from flowc_runtime.serve.answer_stream import AnswerStream, NotTheAnswer
from flowc_runtime.serve.chat_wire import (
    ChatRequest,
    Completion,
    Json,
    Refusal,
    as_event,
    as_json,
    usage_json,
)
from flowc_runtime.serve.runs import ServedRuns, result_of

SILENT_SECONDS = 15.0
"""Until then a failure can still be an HTTP status. After it, proxies need signs of life."""
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


@dataclass(frozen=True)
class ChatModel:
    workflow: WorkflowDefinition[Any, Any]
    origin: Path
    answering: dict[str, bool]
    """As `AnswerStream` takes them."""


class ChatEndpoint:
    def __init__(
        self,
        models: Mapping[str, ChatModel],
        runs: ServedRuns,
        security: TransportSecurityMiddleware,
    ) -> None:
        self._models, self._runs, self._security = models, runs, security
        self._started = int(time.time())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        response = await self._security.validate_request(
            request, request.method == "POST"
        )
        try:
            response = response or await self._answer(request, send)
        except Refusal as refusal:
            response = refusal.response()
        if response:
            await response(scope, receive, send)

    async def _answer(self, request: Request, send: Send) -> Response | None:
        """None if the answer was streamed, or the client has left."""
        match request.method, request.url.path.strip("/").split("/")[1:]:
            case "GET", ["models"]:
                return as_json(
                    {"object": "list", "data": [*map(self._card, self._models)]}
                )
            case "GET", ["models", name]:
                self._model(name)
                return as_json(self._card(name))
            case "POST", ["chat", "completions"]:
                asked = ChatRequest.parse(await request.body())
                call = _Call(asked, self._model(asked.model), self._runs, send)
                return await call.answer(request.receive)
        served = "GET /v1/models and POST /v1/chat/completions"
        raise Refusal(404, "unknown_url", f"this server answers {served}")

    def _model(self, name: str) -> ChatModel:
        if name not in self._models:
            known = ", ".join(self._models) or "none, as no workflow takes just a text"
            raise Refusal(
                404, "model_not_found", f"there is no model {name}; there are: {known}"
            )
        return self._models[name]

    def _card(self, name: str) -> Json:
        return {
            "id": name,
            "object": "model",
            "created": self._started,
            "owned_by": "flowc",
        }


class _Call:
    def __init__(
        self, asked: ChatRequest, model: ChatModel, runs: ServedRuns, send: Send
    ) -> None:
        self._asked, self._model, self._runs, self._send = asked, model, runs, send
        self._completion = Completion(asked.model)
        self._pieces: asyncio.Queue[str | None] = asyncio.Queue()
        self._stream = AnswerStream(model.answering, self._pieces.put_nowait)
        self._text, self._finish, self._is_open = "", "stop", False

    async def answer(self, receive: Receive) -> Response | None:
        name, workflow = self._asked.model, self._model.workflow
        async with self._runs.running(name, workflow, self._start) as run:
            # Once the body is read, the only message left is the disconnect.
            disconnect = asyncio.ensure_future(receive())
            disconnect.add_done_callback(lambda _: run.cancel())
            run.add_done_callback(lambda _: self._pieces.put_nowait(None))
            try:
                await self._relay()
                return None if disconnect.done() else await self._end(run)
            finally:
                disconnect.cancel()

    async def _start(self, options: Options) -> Result[Any]:
        asked = self._asked
        agent = WorkflowAgent(self._model.workflow, self._model.origin)
        options |= {
            "on_event": self._hear,
            "deltas": asked.streams and bool(self._model.answering),
        }
        result = await agent.run(asked.message, asked.history, **options)
        if asked.streams and result.status == "completed":
            self._stream.finish(self._text)
        return result

    def _hear(self, event: events.Event) -> None:
        self._stream.hear(event)
        if isinstance(event, events.RunCompleted):
            self._text = text(event.output)  # Masked, as the streamed text is.
        elif (
            isinstance(event, events.AnswerCut) and event.step in self._model.answering
        ):
            self._finish = "length"

    async def _relay(self) -> None:
        while True:
            try:
                async with asyncio.timeout(
                    SILENT_SECONDS if self._asked.streams else None
                ):
                    piece = await self._pieces.get()
            except TimeoutError:
                await self._write(b": working\n\n")
                continue
            if piece is None:
                return
            await self._write(self._completion.chunk({"content": piece}))

    async def _end(self, run: asyncio.Task[Result[Any]]) -> Response | None:
        try:
            result = self._result(run)
        except Refusal as refusal:
            if not self._is_open:
                raise
            await self._write(as_event(refusal.body), is_last=True)
            return None
        usage, completion = usage_json(result.usage), self._completion
        more = {"run_id": result.run_id, "warnings": result.warnings}
        if not self._asked.streams:
            return as_json(
                completion.whole(self._text, self._finish, usage=usage, **more)
            )
        if self._asked.streams_usage:
            last = completion.chunk({}, self._finish, **more)
            last += completion.chunk({}, choices=[], usage=usage)
        else:  # A client that did not ask may not expect a chunk without choices.
            last = completion.chunk({}, self._finish, usage=usage, **more)
        await self._write(last + b"data: [DONE]\n\n", is_last=True)
        return None

    def _result(self, run: asyncio.Task[Result[Any]]) -> Result[Any]:
        try:
            result = result_of(run)
        except Waiting as waiting:
            message = self._runs.how_to_answer(waiting)
            raise Refusal(409, "run_waiting", message, run_id=waiting.run_id) from None
        except SetupError as error:
            raise Refusal(400, "invalid_request", str(error)) from None
        except FlowError as error:
            retryable = (
                run.cancelled() or isinstance(error, StepFailed) and error.retryable
            )
            code = (
                "answer_retracted" if isinstance(error, NotTheAnswer) else "run_failed"
            )
            status = 503 if retryable else 500
            raise Refusal(status, code, str(error), run_id=error.run_id) from None
        if result.status == "incomplete":
            message = f"the run is incomplete: {'; '.join(result.warnings)}"
            raise Refusal(
                500, "run_incomplete", message, run_id=result.run_id, output=self._text
            )
        return result

    async def _write(self, data: bytes, is_last: bool = False) -> None:
        if not self._is_open:
            self._is_open = True
            await self._send(
                {"type": "http.response.start", "status": 200, "headers": _HEADERS}
            )
            data = self._completion.chunk({"role": "assistant", "content": ""}) + data
        await self._send(
            {"type": "http.response.body", "body": data, "more_body": not is_last}
        )

"""One request to a provider, and the reading of its reply.

Bodies go through the SDK's `post` as plain JSON, and replies are read as plain JSON:
its typed layer costs several times the CPU, and hides whether a stream was cut.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterable, Mapping
from contextlib import aclosing
from typing import Any, cast

import httpx2
from pydantic_core import from_json, to_json

from flowc_runtime.core.attachments import file_tokens
from flowc_runtime.core.effects import Reply
from flowc_runtime.providers import errors
from flowc_runtime.providers.apis import APIS
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.files import no_pdf
from flowc_runtime.providers.ollama import TruncationCheck
from flowc_runtime.providers.parser import ReplyParser
from flowc_runtime.providers.rate_limit_headers import Quota, quota_left
from flowc_runtime.providers.request import Adjustments, Json, Request
from flowc_runtime.providers.transport import (
    CONNECTION_ERRORS,
    HttpClient,
    from_connection,
)

HOSTED_SILENCE_SECONDS = 900.0
LOCAL_SILENCE_SECONDS = 3600.0
TRAILER_SECONDS = 3.0
"""Usage or an error may follow a stream's end, but a server need not close it."""

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
_KEEPALIVE_EVENTS = ("ping", "keepalive")


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.has_answered = False
        self.adjustments: dict[tuple[object, ...], Adjustments] = {}
        """What has worked, for each model and kind of call."""
        self._http = HttpClient(endpoint)
        self._sdk = APIS[endpoint.api].connect(endpoint, self._http)
        self._truncation = TruncationCheck(self._fetch_json)
        self._is_hosted = hosted = endpoint.address.url.startswith("https:")
        self._silence = HOSTED_SILENCE_SECONDS if hosted else LOCAL_SILENCE_SECONDS

    async def close(self) -> None:
        await self._http.aclose()

    async def send(
        self, request: Request, body: Mapping[str, object]
    ) -> tuple[Reply, Quota | None]:
        """Raises `ProviderError`."""
        parser, content = APIS[request.api].reply_parser(request), _encode(body)
        try:
            return await self._exchange(parser, content)
        except BaseException:
            if paid := parser.paid_so_far(_size(request, content)):
                request.lost.append(paid)
            raise

    async def _exchange(
        self, parser: ReplyParser, content: bytes
    ) -> tuple[Reply, Quota | None]:
        request = parser.request
        api, endpoint = APIS[request.api], request.endpoint
        deadline = asyncio.timeout(self._silence)
        headers: dict[str, str] = {}
        accepted = False
        try:
            try:
                async with deadline:
                    url = endpoint.address.at(api.path)
                    async with aclosing(await self._sdk.send(url, content)) as response:
                        headers = dict(response.headers.multi_items())
                        accepted = response.is_success
                        # Over HTTPS, not even an error can come from the wrong server.
                        self.has_answered |= self._is_hosted
                        await self._read(response, headers, parser, deadline)
            except CONNECTION_ERRORS as error:
                if deadline.expired() and not parser.ended:
                    raise self._stalled(request) from None
                if not headers:
                    raise from_connection(error, request) from None
            if not parser.ended:
                parser.was_cut = accepted
                self.has_answered |= accepted
                cut = f"the answer from {endpoint.address.url} was cut off on the way"
                raise ProviderError(cut, "broken reply")
            reply = parser.reply(_size(request, content))
        except errors.ErrorInReply as reported:
            raise errors.from_reply(reported.error, headers, request) from None
        except _MALFORMED as error:
            raise _not_a_reply("JSON of another shape", request) from error
        self.has_answered = True
        if request.api == "anthropic" and "llama.cpp" in headers.get("server", ""):
            # On this API it leaves a PDF out, and says nothing.
            for file in request.files:
                if file.kind == "pdf":
                    raise ProviderError(no_pdf(file, "llama.cpp"), server_message="pdf")
        await self._truncation.check(parser)
        return reply, quota_left(headers, reply.input_tokens + reply.output_tokens)

    def _stalled(self, request: Request) -> ProviderError:
        url = request.endpoint.address.url
        silent = f"{url} sent nothing of an answer for {self._silence:g} s"
        return ProviderError(silent, "broken reply")

    async def _read(
        self,
        response: httpx2.Response,
        headers: Mapping[str, str],
        parser: ReplyParser,
        deadline: asyncio.Timeout,
    ) -> None:
        request = parser.request
        if not response.is_success:
            await response.aread()
            raise errors.from_response(
                response.status_code, response.text, headers, request
            )
        blocks = cast(httpx2.AsyncByteStream, response.stream)
        if "event-stream" in headers.get("content-type", ""):
            return await self._read_events(blocks, parser, deadline)
        content = b"".join([block async for block in blocks]).lstrip()
        if content.startswith((b"data:", b"event:", b":")):
            _EventStream(parser).feed(content + b"\n")
        elif content[:1] not in (b"{", b""):
            raise _not_a_reply("a page that is not JSON", request)
        elif (data := _decode(content)) is not None:
            parser.parse_response(data)

    async def _read_events(
        self,
        blocks: AsyncIterable[bytes],
        parser: ReplyParser,
        deadline: asyncio.Timeout,
    ) -> None:
        """Only an event of the reply puts the deadline off, and no keep-alive does."""
        clock = asyncio.get_running_loop().time
        events, extend_after = _EventStream(parser), 0.0
        async for block in blocks:
            had_ended = parser.ended
            progressed = events.feed(block)
            if parser.ended and not had_ended:
                deadline.reschedule(clock() + TRAILER_SECONDS)
            elif progressed and not had_ended and (now := clock()) > extend_after:
                deadline.reschedule(now + self._silence)
                extend_after = now + self._silence / 100  # Timers are not free.
        events.feed(b"\n")

    async def _fetch_json(self, url: str, body: Json | None) -> Any:
        """From another API of the same server, errors included; else None."""
        try:
            async with asyncio.timeout(self._silence):
                response = await self._sdk.send(url, _encode(body) if body else None)
                return _decode(await response.aread())
        except CONNECTION_ERRORS:
            return None


class _EventStream:
    """Passes server-sent events to a parser."""

    def __init__(self, parser: ReplyParser) -> None:
        self._parser = parser
        self._line = b""
        self._data = b""
        """JSON that is not yet whole, as an event may span several lines."""

    def feed(self, block: bytes) -> bool:
        """Whether the block brought any of the reply."""
        parser, progressed = self._parser, False
        *lines, self._line = (self._line + block).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data, self._data = self._data + line[5:], b""
                if (event := _decode(data)) is not None:
                    parser.parse_event(event)
                    progressed |= event.get("type") not in _KEEPALIVE_EVENTS
                elif data.strip() == b"[DONE]":
                    parser.ended |= parser.ends_at_done
                else:
                    self._data = data.strip()
            elif self._data and not line.strip():
                url = parser.request.endpoint.address.url
                raise ProviderError(
                    f"the answer from {url} was garbled", "broken reply"
                )
        return progressed


def _not_a_reply(what: str, request: Request) -> ProviderError:
    return ProviderError(
        f"{request.endpoint.address.url} gave {what} where a model's answer was due; "
        f"{errors.url_advice(request)}"
    )


def _size(request: Request, content: bytes) -> int:
    """To estimate tokens by, where a server counts none. Base64 says nothing of them."""
    binary = (file for file in request.files if file.kind != "text")
    return len(content) + sum(4 * file_tokens(f, len) - f.size * 4 // 3 for f in binary)


def _encode(body: Mapping[str, object]) -> bytes:
    try:
        return to_json(body)
    except ValueError:  # Half a surrogate pair, which no server takes.
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _decode(content: bytes) -> Any:
    """None if it is not JSON."""
    try:
        # By default, values too would stay in a cache of the process.
        return from_json(content, cache_strings="keys")
    except ValueError:
        pass
    try:
        return json.loads(content)  # Slower, but it takes half a surrogate pair.
    except (ValueError, RecursionError):
        return None

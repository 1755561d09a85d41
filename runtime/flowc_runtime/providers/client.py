"""The HTTP side of a model call.

Bodies go through the SDK's `post` as plain JSON, and replies are read as plain JSON:
its typed layer costs several times the CPU, and hides whether a stream was cut.
"""

from __future__ import annotations

import asyncio
import json
import os
from typing import Any

import aiohttp
import httpx2
import openai
from pydantic_core import from_json

from flowc_runtime.core.effects import Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.environment.tls import tls_for
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.errors import ProviderError, refused
from flowc_runtime.providers.request import Json, Quirk, Request
from flowc_runtime.providers.wire_format import WireFormat

CONNECT_SECONDS = 15
AFTERWORD_SECONDS = 3
HOSTED_SILENCE_SECONDS = 900
LOCAL_SILENCE_SECONDS = 3600

_LOST = (openai.APIConnectionError, httpx2.RequestError, aiohttp.ClientError, OSError)
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class _Sdk(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Leaves out what the SDK takes from the environment for every server."""
        return {"Content-Type": "application/json", "User-Agent": "flowc"}


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, url = endpoint, endpoint.address.url
        self._quirks: dict[tuple[object, ...], frozenset[Quirk]] = {}
        self.may_be_ollama = True
        hosted = url.startswith("https:")
        self._silence = HOSTED_SILENCE_SECONDS if hosted else LOCAL_SILENCE_SECONDS
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS, read=self._silence)
        self._sdk = _Sdk(
            api_key="unused",
            base_url=url,
            max_retries=0,
            timeout=timeout,
            http_client=_http_client(url),
        )
        headers: dict[str, str | openai.Omit] = dict(endpoint.headers)
        headers["Authorization"] = headers.pop("authorization", openai.omit)
        for telemetry in ("x-stainless-retry-count", "x-stainless-read-timeout"):
            headers[telemetry] = openai.omit
        self._options: openai.RequestOptions = {"headers": headers}

    async def close(self) -> None:
        await self._sdk.close()

    def quirks_of(self, request: Request) -> frozenset[Quirk]:
        return self._quirks.get(_subject(request), frozenset())

    def remember_quirks(self, request: Request) -> frozenset[Quirk]:
        """Gives those that are new."""
        known = self.quirks_of(request)
        self._quirks[_subject(request)] = known | request.quirks
        return request.quirks - known

    async def exchange(self, body: Json, wire: WireFormat) -> Reply:
        """Raises `ProviderError`."""
        try:
            response = await self._post(self._endpoint.address.at(wire.path), body)
            try:
                await self._read(response, wire)
            finally:
                await response.aclose()
            return wire.reply()
        except openai.APIStatusError as error:
            answer = error.response
            raise refused(
                answer.status_code, answer.text, answer.headers, wire.request
            ) from None
        except _LOST as error:
            raise self._lost(error) from None
        except _MISSHAPEN as error:
            raise self._foreign("JSON of another shape") from error

    async def ask(self, url: str, body: Json | None = None) -> Any:
        """The JSON of another API of the same server, errors included; else None."""
        try:
            try:
                if body is None:
                    response = await self._sdk.get(
                        url, cast_to=httpx2.Response, options=self._options
                    )
                else:
                    response = await self._post(url, body)
            except openai.APIStatusError as error:
                response = error.response
            return from_json(await response.aread())
        except (*_LOST, ValueError):
            return None

    async def _post(self, url: str, body: Json) -> httpx2.Response:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        return await self._sdk.post(
            url,
            cast_to=httpx2.Response,
            content=content.encode(errors="replace"),
            options=self._options,
            stream=True,
        )

    async def _read(self, response: httpx2.Response, wire: WireFormat) -> None:
        if "event-stream" in response.headers.get("content-type", ""):
            await _read_events(response, wire)
        else:
            content = (await response.aread()).lstrip()
            if content.startswith((b"data:", b"event:")):
                await _read_events(response, wire)
            elif content[:1] not in (b"{", b""):
                raise self._foreign("a page that is not JSON")
            elif (data := _parsed(content)) is not None:
                wire.take_whole(data)
        if not wire.ended:
            url = self._endpoint.address.url
            raise ProviderError(
                f"the answer from {url} was cut off on the way", retryable=True
            )

    def _foreign(self, what: str) -> ProviderError:
        return ProviderError(
            f"{self._endpoint.address.url} gave {what} where a model's answer was due; "
            f"check {self._endpoint.url_setting}, which usually ends in /v1"
        )

    def _lost(self, error: BaseException) -> ProviderError:
        url, setting = self._endpoint.address.url, self._endpoint.url_setting
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):
            error = error.__cause__
        match error:
            case aiohttp.ClientSSLError():
                return ProviderError(
                    f"no secure connection to {url} could be made ({error.__cause__}); "
                    f"check {setting}, or name a private authority in SSL_CERT_FILE"
                )
            case aiohttp.ClientConnectorError(errno=number):
                why = os.strerror(number) if number and number > 0 else error.strerror
            case aiohttp.ConnectionTimeoutError():
                why = f"no connection within {CONNECT_SECONDS} s"
            case aiohttp.SocketTimeoutError():
                return ProviderError(
                    f"{url} was silent for {self._silence} s", retryable=True
                )
            case _:
                lost = f"the connection to {url} was lost ({type(error).__name__})"
                return ProviderError(lost, retryable=True)
        return ProviderError(
            f"cannot reach {url} ({why}); start the server, or check {setting}",
            retryable=True,
        )


def _http_client(url: str) -> httpx2.AsyncClient:
    # For aiohttp, 0 is no limit and None is its default of 100.
    limits = httpx2.Limits(max_connections=0, keepalive_expiry=4)
    try:
        return openai.DefaultAioHttpClient(
            verify=tls_for(url), follow_redirects=False, limits=limits
        )
    except (ValueError, httpx2.InvalidURL):
        raise EffectFailed(
            "one of HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY is malformed"
        ) from None


def _subject(request: Request) -> tuple[object, ...]:
    """A model that cannot stop thinking may still take a level, so each is its own."""
    call = request.call
    return request.model, call.thinking, call.thinking_tokens, bool(call.tools)


def _parsed(content: bytes) -> Any:
    try:
        # By default, values too would stay in a cache of the process.
        return from_json(content, cache_strings="keys")
    except ValueError:
        return None


async def _read_events(response: httpx2.Response, wire: WireFormat) -> None:
    rest = data = b""
    try:
        async with asyncio.timeout(None) as deadline:
            async for block in response.aiter_bytes():
                *lines, rest = (rest + block).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        data = _take(data + line[5:], wire)
                    elif data and not line.strip():
                        url = wire.request.endpoint.address.url
                        raise ProviderError(
                            f"the answer from {url} was garbled", retryable=True
                        )
                if wire.ended:
                    # Usage may follow, but a server need not close the stream.
                    now = asyncio.get_running_loop().time()
                    deadline.reschedule(now + AFTERWORD_SECONDS)
    except _LOST:
        if not wire.ended:
            raise
    if rest.startswith(b"data:"):
        _take(data + rest[5:], wire)


def _take(data: bytes, wire: WireFormat) -> bytes:
    """Gives back data that is not yet whole, as an event may span several lines."""
    if (event := _parsed(data)) is not None:
        wire.take_event(event)
    elif data.strip() == b"[DONE]":
        wire.ended |= wire.ends_at_done
    else:
        return data.strip()
    return b""

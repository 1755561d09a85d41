"""Sending through the `anthropic` SDK."""

from __future__ import annotations

import anthropic
import httpx2

from flowc_runtime.providers.endpoints import Endpoint


class _Client(anthropic.AsyncAnthropic):
    def __init__(self, url: str, http: httpx2.AsyncClient) -> None:
        super().__init__(
            api_key="unused",
            base_url=url,
            max_retries=0,
            http_client=http,
            open_telemetry=False,
        )
        # The SDK would send ANTHROPIC_CUSTOM_HEADERS to every server.
        self._custom_headers = {}

    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        return {
            "Content-Type": "application/json",
            "User-Agent": "flowc",
            "anthropic-version": super().default_headers["anthropic-version"],
        }


class AnthropicSdk:
    def __init__(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> None:
        self._client = _Client(endpoint.address.url, http)
        unsent = ("timeout", "retry-count", "read-timeout")
        headers: dict[str, str | anthropic.Omit] = {
            "authorization": anthropic.omit,
            **{f"x-stainless-{name}": anthropic.omit for name in unsent},
            **dict(endpoint.headers),
        }
        self._options: anthropic.RequestOptions = {"headers": headers}

    async def send(self, url: str, content: bytes | None) -> httpx2.Response:
        client, options, raw = self._client, self._options, httpx2.Response
        try:
            if content is None:
                return await client.get(url, cast_to=raw, options=options)
            response = await client.post(
                url, cast_to=raw, content=content, options=options, stream=True
            )
            # The SDK has wrapped the body, to raise its own error if it breaks off.
            response.stream = response.extensions["body"]
            return response
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:
            cause = error.__cause__ or ConnectionError(error.message)
        raise cause

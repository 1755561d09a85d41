"""Sending through the `openai` SDK."""

from __future__ import annotations

import httpx2
import openai

from flowc_runtime.providers.endpoints import Endpoint


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Leaves out what the SDK takes from the environment for every server."""
        return {"Content-Type": "application/json", "User-Agent": "flowc"}


class OpenAISdk:
    def __init__(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> None:
        self._client = _Client(
            api_key="unused",
            base_url=endpoint.address.url,
            max_retries=0,
            http_client=http,
        )
        headers: dict[str, str | openai.Omit] = dict(endpoint.headers)
        headers["Authorization"] = headers.pop("authorization", openai.omit)
        for telemetry in ("x-stainless-retry-count", "x-stainless-read-timeout"):
            headers[telemetry] = openai.omit
        self._options: openai.RequestOptions = {"headers": headers}

    async def send(self, url: str, content: bytes | None) -> httpx2.Response:
        client, options, raw = self._client, self._options, httpx2.Response
        try:
            if content is None:
                return await client.get(url, cast_to=raw, options=options)
            return await client.post(
                url, cast_to=raw, content=content, options=options, stream=True
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or ConnectionError(error.message)
        raise cause

"""An MCP server over streamable HTTP."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.environment.tls import tls_for
from flowc_runtime.tools.mcp.launch import Launch


@dataclass
class Response:
    """What HTTP said to a request, which the SDK's errors do not tell."""

    status: int = 0
    is_mcp: bool = True
    had_session: bool = False


_response: ContextVar[Response] = ContextVar("response")


@contextmanager
def watching_response() -> Iterator[Response]:
    """The SDK sends each request in the context of the task that made it."""
    token = _response.set(Response())
    try:
        yield _response.get()
    finally:
        _response.reset(token)


class Remote:
    def __init__(
        self, launch: Launch, signing_in: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._launch, self._signing_in = launch, signing_in
        self._tokens: dict[str, str] = {}
        self.last_status = 0

    def mask(self, text: str) -> str:
        """OAuth's access tokens come too late for the run's own list of secrets."""
        return Secrets(self._tokens).mask(text) if self._tokens else text

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        assert self._launch.address
        url, auth, proxy = self._launch.address.at(), None, self._launch.proxy
        if self._launch.oauth:
            from flowc_runtime.tools.mcp.oauth import authorization

            auth = authorization(url, self._launch.oauth, self._signing_in)
        async with (
            httpx2.AsyncClient(
                auth=auth,
                headers=self._launch.headers,
                timeout=None,
                verify=tls_for(url),
                proxy=proxy.for_httpx() if proxy else None,
                trust_env=False,
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"response": [self._note]},
            ) as http,
            streamable_http_client(
                url,
                http_client=http,
                max_sse_event_size=None,  # The default loses any result over 1 MB.
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def _note(self, response: httpx2.Response) -> None:
        headers = response.request.headers
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if self._launch.oauth and token and token not in self._tokens.values():
            self._tokens[f"{len(self._tokens)}.token"] = token
        if response.request.method != "POST":
            return
        self.last_status = response.status_code
        noted = _response.get(None)
        # An answer to the server's own request may be posted while a call is open.
        if noted and {"id", "method"} <= json.loads(response.request.content).keys():
            kind = response.headers.get("content-type", "").lower()
            noted.status = response.status_code
            noted.is_mcp = kind.startswith(("application/json", "text/event-stream"))
            noted.had_session = MCP_SESSION_ID in headers

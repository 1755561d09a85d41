"""What outlives a call: HTTP clients, rate limiters and MCP servers."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from flowc_runtime.providers.client import ModelClient
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.limiter import RateLimiter
    from flowc_runtime.tools.mcp.launch import Launch
    from flowc_runtime.tools.mcp.pool import SharedServer


class Connections:
    """Opens each connection at first use. Any runs on one event loop may share it."""

    def __init__(self) -> None:
        self._clients: dict[Endpoint, ModelClient] = {}
        self._limiters: dict[tuple[object, ...], RateLimiter] = {}
        self._servers: dict[Launch, SharedServer] = {}
        self._closed = False

    async def __aenter__(self) -> Self:
        self._closed = False
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        closing = [client.close() for client in self._clients.values()]
        closing += [server.close() for server in self._servers.values()]
        self._clients, self._limiters, self._servers = {}, {}, {}
        if not closing:
            return
        closed = asyncio.gather(*closing, return_exceptions=True)
        cancelled = None
        while not closed.done():
            try:
                await asyncio.shield(closed)
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled

    def client(self, endpoint: Endpoint) -> ModelClient:
        if (client := self._clients.get(endpoint)) is None:
            from flowc_runtime.providers.client import ModelClient

            self._check_open()
            client = self._clients[endpoint] = ModelClient(endpoint)
        return client

    def limiter(self, endpoint: Endpoint, model: str) -> RateLimiter:
        """A provider counts by credentials and model, whatever a spec calls it."""
        account = endpoint.address, endpoint.headers, model
        if (limiter := self._limiters.get(account)) is None:
            from flowc_runtime.providers.limiter import RateLimiter

            limiter = self._limiters[account] = RateLimiter()
        return limiter

    def server(self, launch: Launch) -> SharedServer:
        if (server := self._servers.get(launch)) is None:
            from flowc_runtime.tools.mcp.pool import SharedServer

            self._check_open()
            server = self._servers[launch] = SharedServer(launch)
        return server

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this run outlived its `async with Connections()` block")

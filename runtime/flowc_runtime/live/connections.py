"""What outlives a call: HTTP clients, rate limiters and MCP servers."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from flowc_runtime.live.pool import Pool

if TYPE_CHECKING:
    from flowc_runtime.providers.client import ModelClient
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.limiter import RateLimiter
    from flowc_runtime.tools.mcp.launch import Launch
    from flowc_runtime.tools.mcp.pool import SharedServer


class Connections:
    """Opens each connection at first use. Any runs on one event loop may share it.

    Runs share one only if its settings are the same, credentials included.
    """

    def __init__(self, *, idle_clients: int = 256, idle_servers: int = 32) -> None:
        """Beyond these counts of ones that no run uses, the longest unused is closed."""
        self._clients: Pool[ModelClient] = Pool(idle_clients)
        self._limiters: Pool[RateLimiter] = Pool(4 * idle_clients)
        self._servers: Pool[SharedServer] = Pool(idle_servers)
        self._closing: set[asyncio.Task[None]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        self._closed = False
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self._limiters.clear()
        self._close([*self._clients.clear(), *self._servers.clear()])
        cancelled = None
        while self._closing:
            try:
                await asyncio.wait(self._closing)
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled

    def client(self, endpoint: Endpoint, run: object) -> ModelClient:
        """It stays open at least until `release(run)`, as do those below."""
        from flowc_runtime.providers.client import ModelClient

        self._check_open()
        return self._clients.get(endpoint, run, lambda: ModelClient(endpoint))

    def limiter(self, endpoint: Endpoint, model: str, run: object) -> RateLimiter:
        """A provider counts by credentials and model, whatever a spec calls it."""
        from flowc_runtime.providers.limiter import RateLimiter

        account = endpoint.address, endpoint.headers, model
        return self._limiters.get(account, run, RateLimiter)

    def server(self, launch: Launch, run: object) -> SharedServer:
        from flowc_runtime.tools.mcp.pool import SharedServer

        self._check_open()
        return self._servers.get(launch, run, lambda: SharedServer(launch))

    def release(self, run: object) -> None:
        self._limiters.release(run)
        self._close([*self._clients.release(run), *self._servers.release(run)])

    def _close(self, unused: Iterable[ModelClient | SharedServer]) -> None:
        async def close(each: ModelClient | SharedServer) -> None:
            with suppress(Exception):  # No run is left to tell.
                await each.close()

        for each in unused:
            task = asyncio.create_task(close(each))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this run outlived its `async with Connections()` block")

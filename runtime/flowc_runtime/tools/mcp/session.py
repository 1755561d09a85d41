"""One life of an MCP server, owned by one task, as the SDK requires."""

from __future__ import annotations

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Any

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool

from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.environment.tls import tls_for
from flowc_runtime.tools.mcp.launch import Launch
from flowc_runtime.tools.mcp.process import Child

FAREWELL_SECONDS = 3
_LOG_LINES = 12

# Without a handler, the SDK's tracebacks would be printed amid a run's progress.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Session:
    def __init__(self, launch: Launch) -> None:
        self.tools: list[Tool] = []
        self.calls = 0
        """How many are in flight."""
        self.usable = True
        self.doubted = False
        """A call has timed out, and the server may still be stuck in it."""
        self._launch = launch
        self._child = None if launch.address else Child(launch, self.end)
        self._client: mcp.Client | None = None
        self._failure = "it was shut down"
        self._http_status = 0
        self._settled, self._ending = asyncio.Event(), asyncio.Event()
        self._deadline: asyncio.Timeout | None = None
        self.owner = asyncio.create_task(self._live())
        self.owner.add_done_callback(lambda _: self._settled.set())

    async def client(self) -> mcp.Client:
        """Waits for the server to start."""
        await self._settled.wait()
        if self._client is None:
            name = self._launch.name
            raise EffectFailed(
                f"the MCP server {name} could not start: {self._failure}{self.last_words}"
            )
        return self._client

    @property
    def last_words(self) -> str:
        lines = self._child.log.strip().splitlines() if self._child else []
        quoted = "".join(f"\n  {line}" for line in lines[-_LOG_LINES:])
        return f"\nIts stderr ended with:{quoted}" if quoted else ""

    def end(self) -> None:
        """Shuts the server down, even if it is still starting. Await `owner` for it."""
        if self._ending.is_set():
            return
        self.usable = False
        self._ending.set()
        if self._deadline and not self._deadline.expired():
            seconds = FAREWELL_SECONDS if self._client else 0
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _live(self) -> None:
        error: Exception | None = None
        try:
            if not self._ending.is_set():
                await self._serve()
        except Exception as caught:  # noqa: BLE001
            error = caught
        finally:
            self.usable, self._deadline = False, None
            timed_out = isinstance(error, TimeoutError) and not self._ending.is_set()
            if self._child:
                await self._child.stop()
        if error:
            self._failure = self._explain(error, timed_out)

    async def _serve(self) -> None:
        seconds = self._launch.startup_timeout_seconds
        async with asyncio.timeout(seconds) as deadline, AsyncExitStack() as stack:
            self._deadline = deadline
            transport = await self._transport(stack)
            client = await stack.enter_async_context(mcp.Client(transport, cache=None))
            self.tools = await _every_tool(client)
            if not self._ending.is_set():
                deadline.reschedule(None)
                self._client = client
                self._settled.set()
                await self._ending.wait()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        if self._child:
            return self._child.transport()
        assert self._launch.address
        url = self._launch.address.at()

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._http_status = response.status_code

        http = httpx2.AsyncClient(
            headers=self._launch.headers,
            timeout=None,
            verify=tls_for(url),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [note]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(
            url, http_client=http, keep_open_on_network_error=True
        )

    def _explain(self, error: BaseException, timed_out: bool) -> str:
        launch = self._launch
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if timed_out:
            seconds = launch.startup_timeout_seconds
            return f"it was not ready within startupTimeoutSeconds ({seconds:g})"
        if launch.address:
            url = launch.address.url
            if self._http_status >= 400:
                mend = "headers" if self._http_status in (401, 403) else "url"
                return f"{url} gave HTTP {self._http_status}; check its `{mend}`"
            return f"{url} did not answer as one ({error.__cause__ or error})"
        assert self._child
        if self._child.exit_code is None:
            why = getattr(error, "strerror", None) or error
            return f"{launch.command[0]} cannot be run ({why}); check its `command`"
        if isinstance(error, TimeoutError) or self._child.exit_code:
            return f"{launch.command[0]} ended with exit code {self._child.exit_code}"
        return str(error)


async def _every_tool(client: mcp.Client) -> list[Tool]:
    page = await client.list_tools()
    tools, cursors = list(page.tools), set()
    while page.next_cursor and page.next_cursor not in cursors:
        cursors.add(page.next_cursor)
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools

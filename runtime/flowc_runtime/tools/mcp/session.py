"""One life of an MCP server, owned by one task, as the SDK requires."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import mcp
from mcp.client.oauth import OAuthError
from mcp.client.subscriptions import ListenNotSupportedError
from mcp.types import Tool, ToolListChangedNotification

from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.tools.mcp import oauth
from flowc_runtime.tools.mcp.http import Remote
from flowc_runtime.tools.mcp.launch import Launch
from flowc_runtime.tools.mcp.process import Child

RESUBSCRIBE_SECONDS = 5
SHUTDOWN_SECONDS = 3
_LOG_LINES = 12


class Session:
    def __init__(self, launch: Launch) -> None:
        self.tools: list[Tool] = []
        self.calls = 0
        """How many are in flight."""
        self.usable = True
        self.may_be_stuck = False
        """A call has timed out, and the server may still be stuck in it."""
        self._launch = launch
        self._child = None if launch.address else Child(launch, self.end)
        self._remote = Remote(launch, self._signing_in)
        self._client: mcp.Client | None = None
        self._failure = "it was shut down"
        self._tools_changed, self._listing = False, asyncio.Lock()
        self._settled, self._ending = asyncio.Event(), asyncio.Event()
        self._deadline: asyncio.Timeout | None = None
        self.owner = asyncio.create_task(self._run())
        self.owner.add_done_callback(lambda _: self._settled.set())

    async def client(self) -> mcp.Client:
        """Waits for the server to start."""
        await self._settled.wait()
        if self._client is None:
            name = self._launch.name
            why = self.mask(f"{self._failure}{self.stderr_tail}")
            raise EffectFailed(f"the MCP server {name} could not start: {why}")
        return self._client

    async def current_tools(self) -> list[Tool]:
        client = await self.client()
        async with self._listing:
            if self._tools_changed:
                self._tools_changed, listed = False, None
                # A server that is busy or gone keeps its list. A call to it says why.
                try:
                    with suppress(Exception):
                        async with asyncio.timeout(
                            self._launch.startup_timeout_seconds
                        ):
                            self.tools = listed = await _every_tool(client)
                finally:
                    self._tools_changed |= listed is None
        return self.tools

    def mask(self, text: str) -> str:
        return self._remote.mask(text)

    @property
    def stderr_tail(self) -> str:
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
            seconds = SHUTDOWN_SECONDS if self._client else 0
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _run(self) -> None:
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
        async with asyncio.timeout(seconds) as deadline:
            self._deadline = deadline
            async with mcp.Client(
                (self._child or self._remote).transport(),
                cache=None,
                message_handler=self._hear,
                # A call that took effect must not fail over the form of its result.
                validate_tool_results=False,
            ) as client:
                subscription = asyncio.create_task(self._subscribe(client))
                try:
                    self.tools = await _every_tool(client)
                    if not self._ending.is_set():
                        deadline.reschedule(None)
                        self._client = client
                        self._settled.set()
                        await self._ending.wait()
                finally:
                    subscription.cancel()
                    await asyncio.wait([subscription])

    async def _hear(self, message: object) -> None:
        self._tools_changed |= isinstance(message, ToolListChangedNotification)

    async def _subscribe(self, client: mcp.Client) -> None:
        """From protocol 2026-07-28, a server tells of changes only when asked to."""
        offer = client.server_capabilities.tools
        while offer and offer.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    self._tools_changed |= bool(self.tools)
                    async for _ in changes:
                        self._tools_changed = True
            except ListenNotSupportedError:
                return
            except Exception:  # noqa: BLE001
                self._tools_changed = True
            await asyncio.sleep(RESUBSCRIBE_SECONDS)

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        """The time that a person takes in the browser is not the server's."""
        self._move_start_deadline(None)
        try:
            yield
        finally:
            now = asyncio.get_running_loop().time()
            self._move_start_deadline(now + self._launch.startup_timeout_seconds)

    def _move_start_deadline(self, when: float | None) -> None:
        is_starting = not self._client and not self._ending.is_set()
        if is_starting and self._deadline and not self._deadline.expired():
            self._deadline.reschedule(when)

    def _explain(self, error: BaseException, timed_out: bool) -> str:
        launch = self._launch
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if timed_out:
            seconds = launch.startup_timeout_seconds
            return f"it was not ready within startupTimeoutSeconds ({seconds:g})"
        if launch.address:
            url = launch.address.url
            if isinstance(error, OAuthError):
                return oauth.explain(error)
            if (status := self._remote.last_status) >= 400:
                mend = "`headers` or `oauth`" if status in (401, 403) else "`url`"
                return f"{url} gave HTTP {status}; check its {mend}"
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

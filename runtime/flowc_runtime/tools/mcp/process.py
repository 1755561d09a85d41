"""An MCP server as a child process.

The SDK's own stdio transport stops a server's process group only if its first process
hangs, so whatever a launcher such as npx started outlives a crash or a clean exit.
"""

from __future__ import annotations

import asyncio
import math
import os
import re
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import anyio
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from flowc_runtime.tools.mcp.launch import Launch
from flowc_runtime.tools.mcp.watchdog import Watchdog

GRACE_SECONDS = 1.0
_KEPT_BYTES = 2048


class Child(asyncio.SubprocessProtocol):
    def __init__(self, launch: Launch, on_exit: Callable[[], None]) -> None:
        self._launch, self._on_exit = launch, on_exit
        self._process: asyncio.SubprocessTransport | None = None
        self._watchdog: Watchdog | None = None
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self._line: list[bytes] = []
        self._log = b""
        self._deliver, self._received = anyio.create_memory_object_stream[
            SessionMessage | Exception
        ](math.inf)

    @property
    def log(self) -> str:
        """The end of its stderr, and of anything on stdout that was not MCP."""
        log = self._log.decode(errors="replace")
        # Half a secret could not be masked.
        return log if len(self._log) < _KEPT_BYTES else re.sub(r"^\S*", "…", log)

    @property
    def exit_code(self) -> int | None:
        return self._process.get_returncode() if self._process else None

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        """For `mcp.Client`. The process lives on until `stop`."""
        program, *args = self._launch.command
        env = get_default_environment() | dict(self._launch.env)
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            shutil.which(program, path=env.get("PATH")) or program,
            *args,
            env=env,
            start_new_session=True,
        )
        if sys.platform != "win32":
            self._watchdog = Watchdog(process.get_pid(), GRACE_SECONDS)
        outbox, sent = anyio.create_memory_object_stream[SessionMessage](math.inf)

        async def forward() -> None:
            async for item in sent:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                if not self._stdin.is_closing():
                    self._stdin.write(f"{line}\n".encode())

        forwarding = asyncio.create_task(forward())
        with outbox, sent:
            try:
                yield self._received, outbox
            finally:
                forwarding.cancel()

    async def stop(self) -> None:
        """Asks by closing its stdin, then by SIGTERM, and then kills it."""
        self._deliver.close()
        self._received.close()
        if self._process is None:
            return
        try:
            self._stdin.close()
            if not await _soon(self._exited):
                self._signal(kill=False)
            await _soon(self._drained)
        finally:
            if not self._drained.is_set():
                self._signal(kill=True)
            if self._watchdog:
                self._watchdog.dismiss()
            try:
                await _soon(self._exited)
            finally:
                self._process.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._log = (self._log + data)[-_KEPT_BYTES:]
            return
        *endings, start = data.split(b"\n")
        for ending in endings:
            line, self._line = b"".join([*self._line, ending]), []
            self._receive(line)
        self._line.append(start)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._deliver.close()
            self._on_exit()

    def process_exited(self) -> None:
        self._exited.set()
        self._signal(kill=False)
        self._on_exit()

    def connection_lost(self, exc: Exception | None) -> None:
        self._signal(kill=True)
        self._drained.set()

    @property
    def _stdin(self) -> asyncio.WriteTransport:
        assert self._process
        return cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))

    def _receive(self, line: bytes) -> None:
        try:
            message = jsonrpc_message_adapter.validate_json(
                line.decode(errors="replace"), by_name=False
            )
        except ValueError:
            self.pipe_data_received(2, line + b"\n")
            return
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._deliver.send_nowait(SessionMessage(message))

    def _signal(self, *, kill: bool) -> None:
        assert self._process
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                number = signal.SIGKILL if kill else signal.SIGTERM
                os.killpg(self._process.get_pid(), number)


async def _soon(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(GRACE_SECONDS):
            await event.wait()
    return event.is_set()

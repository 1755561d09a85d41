"""Running the server until its client leaves or a signal stops it."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
from typing import TextIO

import anyio
from mcp.server.stdio import stdio_server

from flowc_runtime import tracing
from flowc_runtime.cli.signals import Stop
from flowc_runtime.serve.http import Endpoint, HttpServer
from flowc_runtime.serve.server import Service


async def on_stdio(service: Service, stdout: TextIO) -> int:
    """Gives the exit code."""
    server, stop = service.server, Stop()
    async with stdio_server(stdout=anyio.wrap_file(stdout)) as (reading, writing):
        async with service.runs.connections:
            options = server.create_initialization_options()
            serving = asyncio.create_task(server.run(reading, writing, options))
            await stop.unless_done(serving)
            serving.cancel()
            await asyncio.wait([serving])
        if stop.is_set():
            # The transport's thread is reading stdin, and nothing can interrupt it.
            tracing.flush()
            os._exit(stop.exit_code)
        serving.result()
    return 0


async def on_http(service: Service, endpoint: Endpoint, listener: socket.socket) -> int:
    http, stop = HttpServer(service, endpoint), Stop()
    async with service.runs.connections:
        serving = asyncio.create_task(http.serve([listener]))
        await stop.unless_done(serving)
        http.handle_exit(signal.SIGTERM, None)  # Which also ends the event streams.
        await service.runs.stop()
        await serving
    return stop.exit_code

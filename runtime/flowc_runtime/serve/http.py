"""Serving on streamable HTTP, and who may connect."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import ipaddress
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import uvicorn
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from flowc_runtime.core.errors import SetupError
from flowc_runtime.serve.chat_endpoint import ChatEndpoint
from flowc_runtime.serve.listener import accept
from flowc_runtime.serve.open_files import OpenFiles
from flowc_runtime.serve.server import Service

_BACKLOG = 4096

_BODY_WITH_FILES = 32_000_000
"""Room for the largest file, in Base64."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    token: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not self.token and not self.is_loopback:
            raise SetupError(
                f"--host {self.host} lets other machines connect, so it needs a token: "
                "set FLOWC_TOKEN to a long random text"
            )

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server(
                (self.host, self.port), family=family, backlog=_BACKLOG
            )
        except OSError as error:
            raise SetupError(
                f"cannot listen on {self.url_host}:{self.port} ({error.strerror}): "
                "choose another --http port or --host"
            ) from None


class HttpServer(uvicorn.Server):
    def __init__(self, service: Service, endpoint: Endpoint) -> None:
        # A web page can point a name of its own at loopback, but it has no token.
        hosts = ["127.0.0.1", "localhost", "[::1]", endpoint.url_host]
        hosts += [f"{host}:*" for host in hosts]
        security = TransportSecuritySettings(
            enable_dns_rebinding_protection=endpoint.is_loopback,
            allowed_hosts=hosts,
            allowed_origins=[f"http://{host}" for host in hosts],
        )
        self._files = service.runs.files
        takes_files = any(tool.takes_files for tool in service.tools.values())
        most = _BODY_WITH_FILES if takes_files else DEFAULT_MAX_REQUEST_BODY_SIZE
        checks = TransportSecurityMiddleware(security)
        chat: ASGIApp = ChatEndpoint(service.models, service.runs, checks)
        chat = RequestBodyLimitMiddleware(chat, DEFAULT_MAX_REQUEST_BODY_SIZE)
        app: ASGIApp = service.server.streamable_http_app(
            transport_security=security,
            max_request_body_size=most,
            custom_starlette_routes=[Route("/v1/{rest:path}", chat)],
        )
        app = _without_idle_streams(app, self._files)
        if endpoint.token:
            app = _requiring_token(app, endpoint.token)
        super().__init__(
            uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn's own accepts every connection, however few files are left."""
        await super().startup([])
        assert sockets

        def protocol() -> asyncio.Protocol:
            make: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
            return make(self.config, self.server_state, self.lifespan.state)

        self._accepting = asyncio.create_task(accept(sockets[0], protocol, self._files))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        await super().shutdown(sockets)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own would end the process before the connections are closed."""
        yield


def _without_idle_streams(app: ASGIApp, files: OpenFiles) -> ASGIApp:
    """A session's GET stream holds a connection for good. MCP lets a server refuse it."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_stream = scope.get("method") == "GET" and scope["path"] == "/mcp"
        if is_stream and files.is_crowded:
            refusal = PlainTextResponse("", 405, {"Allow": "POST, DELETE"})
            return await refusal(scope, receive, send)
        await app(scope, receive, send)

    return serve


def _requiring_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _has_token(Headers(scope=scope), token):
            return await app(scope, receive, send)
        message = "Send the header `Authorization: Bearer <FLOWC_TOKEN>`."
        refusal = PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        await refusal(scope, receive, send)

    return guard


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    return matches and scheme.lower() == "bearer"

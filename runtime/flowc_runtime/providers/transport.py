"""The connections that the SDKs send over.

The SDKs' own aiohttp transport ignores socket options, and puts no time limit on a
proxy's tunnel. Their default transport takes half as much CPU again.
"""

from __future__ import annotations

import os
import socket
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import httpx2

from flowc_runtime.environment.tls import tls_for
from flowc_runtime.providers.endpoints import Endpoint
from flowc_runtime.providers.errors import ProviderError, from_proxy
from flowc_runtime.providers.request import Request

CONNECT_SECONDS = 15
CONNECTION_ERRORS = (httpx2.RequestError, aiohttp.ClientError, OSError)

_ENCODING = b"content-encoding"

# NAT gateways drop a connection that is idle for two minutes, as one is while a model
# thinks. macOS calls the first option TCP_KEEPALIVE.
_KEEPALIVE = {
    "TCP_KEEPIDLE": 60,
    "TCP_KEEPALIVE": 60,
    "TCP_KEEPINTVL": 30,
    "TCP_KEEPCNT": 5,
}


def open_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if option := getattr(socket, name, None):
            opened.setsockopt(socket.IPPROTO_TCP, option, value)
    return opened


class HttpClient(httpx2.AsyncClient):
    """Hands an SDK's requests straight to the transport.

    httpx would merge defaults into each, and see to cookies, redirects and
    authentication. No call needs that, and it takes a tenth of a step's CPU.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._connections = Transport(endpoint)
        super().__init__(transport=self._connections, trust_env=False)

    def build_request(
        self, method: str, url: httpx2.URL | str, **parts: Any
    ) -> httpx2.Request:
        # As a stream, it is left to aiohttp to add `Host` and `Content-Length`.
        body = httpx2.ByteStream(parts.get("content") or b"")
        request = httpx2.Request(method, url, headers=parts["headers"], stream=body)
        request.read()
        return request

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **_: Any
    ) -> httpx2.Response:
        response = await self._connections.handle_async_request(request)
        response.request = request
        if not stream:
            await response.aread()
        return response


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, endpoint: Endpoint) -> None:
        url, proxy = endpoint.address.url, endpoint.proxy
        self._proxy = proxy.address.url if proxy else None
        self._tunnel_headers: dict[str, str] = {}
        self._headers: dict[str, str] = {}
        if proxy and proxy.address.authorization:
            # What goes through a tunnel reaches the provider, and not the proxy.
            headers = self._headers if url.startswith("http:") else self._tunnel_headers
            headers["Proxy-Authorization"] = proxy.address.authorization
        secure = (
            self._proxy if self._proxy and self._proxy.startswith("https:") else url
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=4,
                ssl=tls_for(secure),
                socket_factory=open_socket,
            ),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await self._session.request(
            request.method,
            str(request.url),
            headers=request.headers.multi_items(),
            data=request.content or None,
            allow_redirects=False,
            proxy=self._proxy,
            proxy_headers=self._tunnel_headers or None,
        )
        # aiohttp decompresses the body, so httpx must not.
        headers = [h for h in response.raw_headers if h[0].lower() != _ENCODING]
        body = _Body(response)
        return httpx2.Response(
            response.status, headers=headers, stream=body, extensions={"body": body}
        )

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while block := await self._response.content.readany():
            yield block

    async def aclose(self) -> None:
        self._response.release()


def from_connection(error: BaseException, request: Request) -> ProviderError:
    """For one of `CONNECTION_ERRORS`."""
    endpoint, url = request.endpoint, request.endpoint.address.url
    match error:
        case aiohttp.ClientHttpProxyError(status=status):
            return from_proxy(status, request)
        case aiohttp.ClientSSLError():
            return ProviderError(
                f"no secure connection to {url} could be made ({error.__cause__}); check "
                f"{endpoint.url_setting}, or name a private authority in SSL_CERT_FILE"
            )
        case aiohttp.ClientConnectorError(errno=number):
            why = os.strerror(number) if number and number > 0 else error.strerror
        case aiohttp.ConnectionTimeoutError():
            why = f"no connection within {CONNECT_SECONDS} s"
        case _:
            through = f" through {endpoint.proxy.setting}" if endpoint.proxy else ""
            return ProviderError(
                f"the connection to {url}{through} was lost ({type(error).__name__})",
                "outage",
            )
    if proxy := endpoint.proxy:
        return ProviderError(
            f"cannot reach {url} through the proxy {proxy.address.url} ({why}); "
            f"check {proxy.setting}, or add the host to NO_PROXY",
            "outage",
        )
    return ProviderError(
        f"cannot reach {url} ({why}); start the server, or check {endpoint.url_setting}",
        "outage",
    )

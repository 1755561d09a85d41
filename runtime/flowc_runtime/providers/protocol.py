"""What flowc needs of a model API. `apis/` lists those that it has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import httpx2

    from flowc_runtime.environment.extras import Extra
    from flowc_runtime.providers.endpoints import Endpoint
    from flowc_runtime.providers.parser import ReplyParser
    from flowc_runtime.providers.request import Request


class Sdk(Protocol):
    async def send(self, url: str, content: bytes | None) -> httpx2.Response:
        """POSTs the content, or else GETs. Gives the response, whatever its status.

        It sends the endpoint's headers and no other credentials, never retries, and
        raises a connection's error as the transport raised it, amid the body too.
        """


class Api(Protocol):
    path: str
    """What follows the endpoint's URL."""
    package: str
    """The SDK's, for a worker to import ahead of its first call."""
    extra: Extra | None
    """What installs the SDK, if it is optional."""

    def connect(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> Sdk:
        """Imports the SDK."""

    def build_request(self, request: Request) -> Mapping[str, object]:
        """The JSON body."""

    def reply_parser(self, request: Request) -> ReplyParser:
        """A parser for one reply, streamed or not."""

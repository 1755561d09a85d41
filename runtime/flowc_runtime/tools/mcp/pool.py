"""An MCP server that all agents share, started at first use and again when dead."""

from __future__ import annotations

import asyncio
from typing import Any

import httpx2
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    SessionNotFoundError,
)
from pydantic_core import to_json

from flowc_runtime.core.effects import ToolOutput
from flowc_runtime.core.errors import CallInterrupted, CallTimedOut, EffectFailed
from flowc_runtime.core.tool_output import text_of, with_text
from flowc_runtime.definitions.tool_schemas import parse_nested_json, wire_schema
from flowc_runtime.tools.mcp import oauth
from flowc_runtime.tools.mcp.content import result_output
from flowc_runtime.tools.mcp.http import Response, watching_response
from flowc_runtime.tools.mcp.launch import Launch
from flowc_runtime.tools.mcp.session import Session

PROBE_SECONDS = 5.0
_UNKNOWN = "The call may or may not have taken effect, and was not sent again."
# What the SDK, or a proxy, reports in place of an answer that did not come whole.
_NO_ANSWER = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR)


class _SessionExpired(EffectFailed):
    """The server refused the session's id, and so did not make the call."""


class SharedServer:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._current: Session | None = None
        self._sessions: set[Session] = set()
        self._closed = False

    async def tools(self) -> list[types.Tool]:
        """As they are now. It asks the server only if that has told of a change."""
        return await self._session().current_tools()

    async def call(
        self, tool: str, arguments: dict[str, Any], *, seconds: float
    ) -> ToolOutput:
        """Raises `CallInterrupted` if the call was sent and not answered."""
        try:
            return await self._call(tool, arguments, seconds)
        except _SessionExpired:
            return await self._call(tool, arguments, seconds)

    async def close(self) -> None:
        self._closed = True
        for session in self._sessions:
            session.end()
        if self._sessions:
            await asyncio.wait([session.owner for session in self._sessions])

    async def _call(
        self, tool: str, arguments: dict[str, Any], seconds: float
    ) -> ToolOutput:
        session = await self._responsive_session(min(seconds, PROBE_SECONDS))
        client = await session.client()
        if listed := next((t for t in session.tools if t.name == tool), None):
            arguments = parse_nested_json(arguments, wire_schema(listed.input_schema))
        try:
            to_json(arguments)
        except ValueError as error:  # The transport would die of a lone surrogate.
            raise EffectFailed(f"bad arguments: {error}") from None
        session.calls += 1
        try:
            with watching_response() as response:
                async with asyncio.timeout(seconds):
                    result = await client.call_tool(tool, arguments)
        except TimeoutError:
            session.may_be_stuck = True
            waited = f"timed out after callTimeoutSeconds ({seconds:g})"
            raise CallTimedOut(str(self._interrupted(session, waited))) from None
        except Exception as error:  # noqa: BLE001
            raise await self._failure(session, error, response) from None
        finally:
            session.calls -= 1
            if not session.usable and not session.calls:
                session.end()
        output = with_text(result_output(result), session.mask)
        if result.is_error:
            raise EffectFailed(text_of(output))
        return output

    async def _failure(
        self, session: Session, error: Exception, response: Response
    ) -> EffectFailed:
        """A call counts as not made only where that is certain."""
        server, status = f"the MCP server {self._launch.name}", response.status
        if isinstance(error, OAuthError):
            return EffectFailed(f"{server} was not called: {oauth.explain(error)}")
        if isinstance(error, SessionNotFoundError) or (
            status == 400 and response.had_session and await _is_expired(session)
        ):
            session.usable = False
            return _SessionExpired(
                f"{server} had ended the session, and was not called"
            )
        if isinstance(error, ConnectionClosedError):
            session.usable = False
            if not status and isinstance(error.__cause__, httpx2.ConnectError):
                return EffectFailed(
                    f"{server} could not be reached, and was not called"
                )
            return self._interrupted(session, "went away", session.stderr_tail)
        if 300 <= status < 500:
            return EffectFailed(session.mask(f"{server} gave HTTP {status}: {error}"))
        if status not in (0, 200):
            return self._interrupted(session, f"gave HTTP {status} ({error})")
        answered = isinstance(error, MCPError) and error.code not in _NO_ANSWER
        if answered and response.is_mcp:
            return EffectFailed(session.mask(str(error)))
        return self._interrupted(session, f"gave no answer that can be read ({error})")

    def _interrupted(self, session: Session, why: str, log: str = "") -> EffectFailed:
        said = f"the MCP server {self._launch.name} {why}. {_UNKNOWN}{log}"
        return CallInterrupted(session.mask(said))

    def _session(self) -> Session:
        if self._closed:
            raise EffectFailed(f"the MCP server {self._launch.name} has been shut down")
        if self._current is None or not self._current.usable:
            session = self._current = Session(self._launch)
            self._sessions.add(session)
            session.owner.add_done_callback(lambda _: self._sessions.discard(session))
        return self._current

    async def _responsive_session(self, seconds: float) -> Session:
        """A server that is still stuck in a call that timed out counts as dead."""
        session = self._session()
        if session.may_be_stuck and not session.calls:
            if await _responds(session, seconds):
                session.may_be_stuck = False
            else:
                session.end()
                await asyncio.wait([session.owner])
        return self._session()


async def _is_expired(session: Session) -> bool:
    """Many servers give 400 for an id that they have lost, and then to any request."""
    with watching_response() as response:
        return not await _responds(session, PROBE_SECONDS) and response.status == 400


async def _responds(session: Session, seconds: float) -> bool:
    client = await session.client()
    try:
        async with asyncio.timeout(seconds):
            await client.list_tools()
    except (TimeoutError, MCPError, OAuthError, RuntimeError, ValueError):
        return False
    return True

"""An MCP server that all agents share, started at first use and again when dead."""

from __future__ import annotations

import asyncio
from typing import Any

from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    SessionNotFoundError,
)
from mcp.types import Tool
from pydantic_core import to_json

from flowc_runtime.core.errors import CallInterrupted, EffectFailed
from flowc_runtime.tools.mcp.content import result_text
from flowc_runtime.tools.mcp.launch import Launch
from flowc_runtime.tools.mcp.session import Session

PROBE_SECONDS = 5.0
_UNKNOWN = "The call may or may not have taken effect, and was not sent again."


class SharedServer:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._current: Session | None = None
        self._sessions: set[Session] = set()
        self._closed = False

    async def tools(self) -> list[Tool]:
        session = self._session()
        await session.client()
        return session.tools

    async def call(
        self, tool: str, arguments: dict[str, Any], *, seconds: float
    ) -> str:
        name = self._launch.name
        try:
            to_json(arguments)
        except ValueError as error:  # The transport would die of a lone surrogate.
            raise EffectFailed(f"bad arguments: {error}") from None
        session = await self._responsive_session(min(seconds, PROBE_SECONDS))
        client = await session.client()
        session.calls += 1
        try:
            async with asyncio.timeout(seconds):
                result = await client.call_tool(tool, arguments)
        except TimeoutError:
            session.doubted = True
            raise CallInterrupted(
                f"the MCP server {name} timed out after callTimeoutSeconds "
                f"({seconds:g}). {_UNKNOWN}"
            ) from None
        except SessionNotFoundError:
            session.usable = False
            raise EffectFailed(
                f"the MCP server {name} had ended the session, so the call was not "
                "made. The next call starts a new one."
            ) from None
        except ConnectionClosedError:
            session.usable = False
            raise CallInterrupted(
                f"the MCP server {name} went away. {_UNKNOWN}{session.last_words}"
            ) from None
        except MCPError as error:
            raise EffectFailed(error.message) from None
        except Exception as error:
            raise EffectFailed(f"the MCP server {name} failed: {error}") from error
        finally:
            session.calls -= 1
            if not session.usable and not session.calls:
                session.end()
        if result.is_error:
            raise EffectFailed(result_text(result))
        return result_text(result)

    async def close(self) -> None:
        self._closed = True
        for session in self._sessions:
            session.end()
        if self._sessions:
            await asyncio.wait([session.owner for session in self._sessions])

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
        if session.doubted and not session.calls:
            client = await session.client()
            try:
                async with asyncio.timeout(seconds):
                    await client.list_tools()
                session.doubted = False
            except (TimeoutError, MCPError, RuntimeError):
                session.end()
                await asyncio.wait([session.owner])
        return self._session()

"""Calling the caller's `ask`, for a run in this process or on Temporal."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import RunFailed
from flowc_runtime.human.answers import chosen
from flowc_runtime.user_code.calls import Raised, in_thread

Asker = Callable[[Ask], str | None | Awaitable[str | None]]
"""Gives the answer, or None to leave the question waiting."""


class CheckedAsker:
    """A sync `Asker` runs in a thread, and gets one question at a time."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, ask: Ask) -> str | None:
        """Raises `RunFailed` if the asker raises, or gives no valid answer."""
        try:
            answer = await self._call(ask)
        except Raised as error:
            raise RunFailed(f"asking {ask.name} failed: {error}") from error.error
        except Exception as error:
            raise RunFailed(f"asking {ask.name} failed: {Raised(error)}") from error
        if answer is None:
            return None
        choice = chosen(answer, ask.choices) if isinstance(answer, str) else None
        if choice is None:
            wanted = " or ".join(ask.choices) or "text"
            raise RunFailed(
                f"the answer to {ask.name} must be {wanted}, not {answer!r}"
            )
        return choice

    async def _call(self, ask: Ask) -> object:
        answer: Any
        if inspect.iscoroutinefunction(self._asker):
            answer = self._asker(ask)
        else:
            async with self._one_at_a_time:
                answer = await in_thread(lambda: self._asker(ask))
        return await answer if inspect.isawaitable(answer) else answer

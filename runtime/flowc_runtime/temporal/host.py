"""What a worker adds to a run: a bound on calls, a way to stop, and distant answers."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any, TypeVar, cast

from flowc_runtime.agent.budget.tokens import NOTE
from flowc_runtime.core.effects import Ask, Effect, Effects, Timer, ToolCall
from flowc_runtime.core.tool_output import with_text
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.temporal.history import History, Tail
from flowc_runtime.temporal.storage import TemporalStorage

R = TypeVar("R")

TOOL_RESULT_BYTES = 2**20
_HOLD_SECONDS = 3600
"""A follower may be gone without a word, so after this long its run just waits."""


class WorkerHost:
    """The `Host` of one attempt."""

    def __init__(
        self,
        history: History,
        storage: TemporalStorage,
        secrets: Secrets,
        slots: asyncio.Semaphore,
        stopping: asyncio.Event,
    ) -> None:
        self._history, self._storage, self._secrets = history, storage, secrets
        self._slots, self._stopping = slots, stopping
        self._tail = Tail(history)
        self._inner: Effects
        self._calls = self._queued = self._held = 0
        self.without_calls = asyncio.Event()
        self.without_calls.set()

    @property
    def only_asks(self) -> bool:
        return bool(self._held) and not (self._calls or self._queued)

    async def acquire(self) -> None:
        self._storage.check_room()
        self._queued += 1
        try:
            await self._slots.acquire()
        finally:
            self._queued -= 1
        if self._stopping.is_set() or self._storage.cancelled.is_set():
            self._slots.release()
            await asyncio.Event().wait()
        self._calls += 1
        self.without_calls.clear()

    def release(self) -> None:
        self._slots.release()
        self._calls -= 1
        if not self._calls:
            self.without_calls.set()

    def around(self, effects: Effects) -> Effects:
        self._inner = effects
        return self

    async def perform(self, effect: Effect[R]) -> R:
        result: Any = await self._inner.perform(effect)
        if isinstance(effect, Timer) and self._stopping.is_set():
            await asyncio.Event().wait()  # Its step may only have been held back.
        if isinstance(effect, ToolCall):
            result = with_text(result, self._cut)
        return cast(R, result)

    async def late_answer(self, ask: Ask) -> str | None:
        key, history = ask.key.text, self._history
        self._storage.set_asking(key, True)
        await self._storage.flush()
        # Until the history has been read this far, the key may mean an earlier question.
        written = self._storage.last_part.number
        while True:
            if history.last_part.number >= written:
                answer = history.run.answer_to(key, self._secrets)
                if answer is not None or key in history.declined:
                    return answer
            await self._tail.next_change().wait()

    async def ask(self, ask: Ask) -> str | None:
        """The `Asker` of a run whose follower has a person to ask."""
        self._held += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_HOLD_SECONDS):
                    return await self.late_answer(ask)
            return None
        except asyncio.CancelledError:
            if not self._storage.is_moving:
                self._storage.set_asking(ask.key.text, False)
            raise
        finally:
            self._held -= 1

    def close(self) -> None:
        self._tail.close()

    def _cut(self, result: str) -> str:
        if len(result.encode(errors="replace")) <= TOOL_RESULT_BYTES:
            return result
        # The cut might leave half of a secret, which nothing could then recognise.
        whole = self._secrets.mask(result).encode(errors="replace")
        kept = whole[:TOOL_RESULT_BYTES].decode(errors="ignore")
        # By this note, an agent that reads to the end is still known to have missed some.
        note = NOTE.format(max(1, (len(whole) - TOOL_RESULT_BYTES) // 4))
        return f"{kept}\n[cut: only the first megabyte of this result is kept]{note}"

"""Asking the person at the terminal, while other branches go on."""

from __future__ import annotations

import asyncio
import os
import sys
from typing import Any

from flowc_runtime.cli.progress import Progress
from flowc_runtime.cli.streams import say
from flowc_runtime.core.effects import Ask
from flowc_runtime.human.answers import chosen
from flowc_runtime.user_code.calls import in_thread


class Terminal:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._turn = asyncio.Lock()
        self._reading: asyncio.Task[Any] | None = None
        self._gone = False

    async def ask(self, question: Ask) -> str | None:
        """None after Ctrl+D, which leaves this question and the later ones waiting."""
        async with self._turn:
            if self._gone:
                return None
            with self._progress.aside():
                text = question.text.replace("\n", "\n  ")
                say(f"\n{question.name} asks: {text}")
                prompt = f"[{'/'.join(question.choices)}] " if question.choices else ""
                while (line := await self._line(f"{prompt}> ")) is not None:
                    if line and (answer := chosen(line, question.choices)) is not None:
                        return answer
                    say("Type one of the choices." if prompt else "Type an answer.")
                self._gone = True
                return None

    async def _line(self, prompt: str) -> str | None:
        say(prompt, end="")
        # A read outlives a cancelled question. What it got meanwhile was not for this.
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(in_thread(_read_line))
        data = b""
        try:
            data = await asyncio.shield(self._reading)
        finally:
            if not data:
                say("")
        return data.decode(sys.stdin.encoding, "replace").strip() if data else None


def _read_line() -> bytes:
    """`sys.stdin` has a lock, which a thread that still waits would hold at exit."""
    try:
        return os.read(sys.stdin.fileno(), 65536)
    except OSError:
        return b""

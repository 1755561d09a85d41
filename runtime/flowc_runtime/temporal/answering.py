"""Answering a distant run's questions, from `--answer` or at the terminal."""

from __future__ import annotations

import asyncio
import inspect
from collections import Counter
from collections.abc import Callable

from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import Waiting
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.human.handler import Asker
from flowc_runtime.temporal import wire


class Answering:
    def __init__(
        self, sheet: PresetAnswers, asker: Asker | None, wake: Callable[[], None]
    ) -> None:
        """`wake` is called when a person has answered."""
        self._sheet, self._asker, self._wake = sheet, asker, wake
        self._asked: dict[str, asyncio.Task[str | None]] = {}
        self._given: dict[str, str | None] = {}

    def answers(self, progress: wire.Progress) -> list[wire.Answer]:
        """Those to send, until the run has them. Raises `Waiting` if none will come."""
        questions = {ask.key: ask for ask in progress.questions}
        for key in [key for key in self._asked if key not in questions]:
            self._asked.pop(key).cancel()
        namesakes = Counter(ask.name for ask in progress.questions)
        for key, ask in questions.items():
            if key not in self._given:
                self._consider(ask, namesakes[ask.name] == 1, progress.at_rest)
        due = [wire.Answer(k, self._given[k]) for k in questions if k in self._given]
        thinking = any(not asked.done() for asked in self._asked.values())
        if progress.at_rest and not due and not thinking:
            raise Waiting(progress.questions)
        return due

    def close(self) -> None:
        for asked in self._asked.values():
            asked.cancel()

    def _consider(self, ask: Ask, alone: bool, at_rest: bool) -> None:
        answer = self._sheet.pinned(ask)
        if answer is None and self._sheet.has_ahead(ask.name):
            if self._sheet.may_have_twins(ask) and not at_rest:
                return
            answer = self._sheet.take_ahead(ask) if alone else None
        if answer is None and self._asker:
            if ask.key not in self._asked:
                self._asked[ask.key] = asyncio.create_task(_put(self._asker, ask))
                self._asked[ask.key].add_done_callback(lambda _: self._wake())
            if not self._asked[ask.key].done():
                return
            answer = self._asked[ask.key].result()
        if answer is not None or ask.optional:
            self._given[ask.key] = answer


async def _put(asker: Asker, ask: Ask) -> str | None:
    answer = asker(ask)
    return await answer if inspect.isawaitable(answer) else answer

"""The questions of a run inside Temporal, each of which waits for a signal."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace

from temporalio import workflow

from flowc_runtime.core.effects import Ask
from flowc_runtime.human.answers import PresetAnswers, chosen
from flowc_runtime.human.timers import Timers
from flowc_runtime.live import Setup
from flowc_runtime.temporal import wire


class Asking:
    def __init__(self, setup: Setup, is_busy: Callable[[], bool]) -> None:
        self._setup, self._is_busy = setup, is_busy
        self._open: dict[str, tuple[Ask, asyncio.Future[str | None]]] = {}
        self._shown = workflow.memo_value(
            wire.SHOWN_MEMO, wire.Shown(), type_hint=wire.Shown
        )
        self._changed = False
        self.timers = Timers()

    @property
    def at_rest(self) -> bool:
        return bool(self._open) and not self._is_busy()

    @property
    def questions(self) -> tuple[Ask, ...]:
        """At rest, they have their ids and come in order."""
        if self._changed or not self.at_rest:
            return tuple(ask for ask, _ in self._open.values())
        shown = self._shown.questions
        return tuple(replace(self._open[q.key][0], id=q.id) for q in shown)

    async def ask(self, ask: Ask) -> str | None:
        answered: asyncio.Future[str | None] = asyncio.Future()
        masked = replace(ask, text=self._setup.secrets.mask(ask.text))
        self._open[ask.key], self._changed = (masked, answered), True
        try:
            with self.timers.asking(ask.key):
                return await answered
        finally:
            del self._open[ask.key]
            self._changed = True

    def answer(self, answer: wire.Answer) -> None:
        """Anyone may signal, so what does not answer an open question is ignored."""
        if answer.key not in self._open or self._open[answer.key][1].done():
            return
        ask, answered = self._open[answer.key]
        value = None if answer.value is None else chosen(answer.value, ask.choices)
        if value is not None or (answer.value is None and ask.optional):
            answered.set_result(value)

    async def give_ids(self) -> None:
        """The memo keeps them, so that an id means the same to every follower."""
        while True:
            await workflow.wait_condition(lambda: self._changed and self.at_rest)
            before, self._changed = self._shown, False
            sheet = PresetAnswers(
                self._setup.workflow, {}, before.questions, before.numbered
            )
            pending = sheet.number(ask for ask, _ in self._open.values())
            brief = tuple(q._replace(text=q.text[:200]) for q in pending)
            self._shown = wire.Shown(brief, dict(sheet.numbered))
            workflow.upsert_memo({wire.SHOWN_MEMO: self._shown})

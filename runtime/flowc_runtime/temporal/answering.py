"""Passes answers to a run that is under way, from `--answer` or from a person."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from flowc_runtime.api import failures
from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import AlreadyAnswered, RunFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.environment.secrets import Secrets, variables_in
from flowc_runtime.human.answers import Pending
from flowc_runtime.human.asker import Asker, CheckedAsker
from flowc_runtime.temporal import messages
from flowc_runtime.temporal.connecting import retrying, unless_closed
from flowc_runtime.temporal.history import History


def ask_of(question: Pending) -> Ask:
    key = StepKey.parse(question.key)
    name, text, choices = question.name, question.text, question.choices
    return Ask(key, key.path, name, text, choices, id=question.id)


class Answering:
    def __init__(
        self,
        history: History,
        secrets: Secrets,
        asker: Asker | None,
        wake: Callable[[], None],
    ) -> None:
        """`wake` is called when a person has answered."""
        self._history, self._secrets = history, secrets
        self._asker = CheckedAsker(asker) if asker else None
        self._wake = wake
        self._asked: dict[int, asyncio.Task[str | None]] = {}
        self._sent: dict[int, str | None] = {}
        self._unconfirmed: set[int] = set()

    @property
    def has_answered(self) -> bool:
        return any(answer is not None for answer in self._sent.values())

    @property
    def is_busy(self) -> bool:
        """While a person thinks, or an answer has yet to show in the history."""
        run = self._history.run
        waiting = {record["id"] for record in run.waiting.values()}
        return bool(self._asked or (self._unconfirmed & waiting) - run.signalled.keys())

    async def attend(self, answered_later: Collection[str]) -> None:
        """Asks what is open, but for the questions of those names."""
        history, due = self._history, set[int]()
        for key, record in list(history.run.waiting.items()):
            if not history.asking.get(key) or (number := record["id"]) in self._sent:
                continue
            question = Pending.from_json(record["question"])
            if not self._asker or question.name in answered_later:
                await self.send(number, None)
            elif number not in self._asked:
                due.add(number)
                asking = self._asker.ask(ask_of(question))
                self._asked[number] = asyncio.create_task(asking)
                self._asked[number].add_done_callback(lambda _: self._wake())
            elif self._asked[number].done():
                await self._send_asked(number)
            else:
                due.add(number)
        for number in self._asked.keys() - due:
            self._asked.pop(number).cancel()
        self._confirm()

    async def send(self, number: int, answer: str | None) -> None:
        """None lets a run go on that would hold the question open for a person."""
        history = self._history
        self._sent[number] = answer
        is_held = history.drives and history.request_of(history.drives[-1]).can_ask
        if answer is None and (history.ending or not is_held):
            return
        value, check = messages.hidden(answer, self._secrets)
        record = history.run.by_id[number]
        message = messages.Answer(record["key"], value if check else answer, check)
        if answer is not None:
            self._unconfirmed.add(number)
        with unless_closed():
            await retrying(
                partial(history.execution.signal, messages.ANSWER_SIGNAL, message)
            )

    def close(self) -> None:
        for asked in self._asked.values():
            asked.cancel()

    async def _send_asked(self, number: int) -> None:
        try:
            answer = self._asked[number].result()
        except RunFailed as error:
            await self.send(number, None)  # So the run waits, and frees its worker.
            error.run_id = self._history.execution.id
            failures.mask(error, self._secrets)
            raise
        await self.send(number, answer)

    def _confirm(self) -> None:
        for number in list(self._unconfirmed):
            record = self._history.run.by_id[number]
            if outcome := record.get("outcome"):
                self._unconfirmed.remove(number)
                given, answer = outcome["value"], self._sent[number]
                if given != answer and not variables_in(given):
                    raise AlreadyAnswered(
                        f"{record['question']['id']} was answered {given!r} from "
                        f"elsewhere first, so {answer!r} was not used"
                    )

"""The messages of one agent's turn, kept within the budget from call to call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Literal

from flowc_runtime.agent.budget.layout import fair_share, merged
from flowc_runtime.agent.budget.summaries import LEAST_TOKENS, NoRoom, Summarise, fold
from flowc_runtime.agent.budget.tokens import Counter
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import MESSAGE_OVERHEAD, Entry, History
from flowc_runtime.definitions.settings import Budget

Trimmed = Callable[[Literal["dropped", "summarised", "cut"], int], None]

_SUMMARY = "[Summary of earlier messages]\n"
_USEFUL_SUMMARY = 96
_NOTHING = Entry()


class Window:
    """In order: instructions, any earlier conversation, task, summary, upstream
    answers, closing, and the turn's own rounds."""

    def __init__(
        self,
        budget: Budget,
        *,
        instructions: str,
        task: str,
        history: History,
        closing: str = "",
        summarise: Summarise,
        trimmed: Trimmed,
    ) -> None:
        self._budget, self._counter = budget, Counter(budget)
        self._summarise, self._trimmed = summarise, trimmed
        self.history = history
        """With what has been summarised, so that later turns need not do so again."""
        system = [Message("system", instructions)] if instructions else []
        self._system, self._task = Entry(*system), Entry(Message("user", task))
        self._closing = Entry(Message("user", closing)) if closing else _NOTHING
        self._summary = history.summary or _NOTHING
        self._answers: Sequence[Entry] = history.entries
        self._newest = history.newest
        self._rounds: list[Entry] = []
        self._tool_round: Entry | None = None
        self._shortened: dict[Entry, Entry] = {}

    def copy(self) -> Window:
        twin = copy(self)
        twin._rounds, twin._shortened = [*self._rounds], {**self._shortened}
        return twin

    def add(self, *messages: Message) -> None:
        """Adds the agent's own message, with the tool results or the reply to it."""
        entry = Entry(*messages)
        self._rounds.append(entry)
        if messages[0].calls:
            self._tool_round = entry

    def cut_result(self, result: str) -> str:
        kept = self._counter.cut(result, self._budget.max_tool_result_tokens)
        if kept is not result:
            self._trimmed("cut", 1)
        return kept

    async def fit(self, schemas: Entry = _NOTHING) -> tuple[Message, ...]:
        """The next request. `schemas` holds what its tools or answer type add."""
        fixed = (self._system, self._task, self._closing, schemas)
        count = sum(len(e.messages) for e in (*self._answers, *self._rounds))
        if count > self._budget.history_window_messages or not self._all_fit(fixed):
            await self._trim(fixed)
        entries = (
            self._system,
            *(entry for entry in self._answers if entry.precedes_task),
            self._task,
            self._summary,
            *(entry for entry in self._answers if not entry.precedes_task),
            self._closing,
            *self._rounds,
        )
        return merged([self._shortened.get(entry, entry) for entry in entries])

    def _all_fit(self, fixed: Sequence[Entry]) -> bool:
        entries = (*fixed, self._summary, *self._answers, *self._rounds)
        return self._fits(entries, self._budget.max_input_tokens)

    def _fits(self, entries: Sequence[Entry], room: int) -> bool:
        return self._size(entries, False) <= room or self._size(entries) <= room

    def _size(self, entries: Sequence[Entry], exact: bool = True) -> int:
        shortened, counter = self._shortened, self._counter
        return sum(shortened.get(e, e).size(counter, exact) for e in entries)

    async def _trim(self, fixed: Sequence[Entry]) -> None:
        budget = self._budget
        pinned = dict.fromkeys([*self._newest, *self._rounds[-1:]])
        if self._tool_round:
            pinned[self._tool_round] = None
        kept = self._newest_in_window(pinned)
        leaving = len(self._answers) + len(self._rounds) - len(pinned) - len(kept)
        summarises = budget.strategy == "summarize"
        reserve = min(budget.summary_max_tokens, budget.max_input_tokens // 4)
        reserve = reserve + self._framing(_SUMMARY) if summarises else 0
        if not leaving and self._all_fit(fixed):
            return
        if not self._fits([*fixed, *pinned, *kept], budget.max_input_tokens - reserve):
            room = budget.max_input_tokens - self._size(fixed)
            if room < 0:
                raise NoRoom(
                    "the instructions, the task and the tool or answer schemas "
                    f"alone take {self._size(fixed)} tokens"
                )
            if leaving or kept or self._summary is not _NOTHING:
                spare = room - self._size([*pinned])
                reserve = min(reserve, spare if spare >= _USEFUL_SUMMARY else room // 3)
            else:
                reserve = 0
            await self._shorten([*pinned], room - reserve)
            room -= reserve + self._size([*pinned])
            kept = [
                entry for entry in kept if (room := room - self._size([entry])) >= 0
            ]
        await self._let_go({*pinned, *kept}, reserve)

    def _newest_in_window(self, pinned: dict[Entry, None]) -> list[Entry]:
        """The entries that the window has places for beside the pinned, newest first."""
        places = self._budget.history_window_messages
        places -= sum(len(entry.messages) for entry in pinned)
        kept: list[Entry] = []
        for entries in (self._rounds, self._answers):
            for entry in reversed(entries):
                if entry not in pinned:
                    if (places := places - len(entry.messages)) < 0:
                        return kept
                    kept.append(entry)
        return kept

    async def _let_go(self, staying: set[Entry], reserve: int) -> None:
        answers = [entry for entry in self._answers if entry not in staying]
        rounds = [entry for entry in self._rounds if entry not in staying]
        self._answers = [entry for entry in self._answers if entry in staying]
        self._rounds = [entry for entry in self._rounds if entry in staying]
        count = sum(len(entry.messages) for entry in (*answers, *rounds))
        if self._budget.strategy == "truncate":
            if count:
                self._trimmed("dropped", count)
            return
        # Answers leave first, and apart: later steps get their summary, but must
        # see nothing of this turn's tool calls.
        if answers:
            await self._extend_summary(answers, reserve)
            left = set(answers)
            entries = (e for e in self.history.entries if e not in left)
            self.history = History(tuple(entries), self.history.newest, self._summary)
        if rounds:
            await self._extend_summary(rounds, reserve)
        if not self._fits([self._summary], reserve):
            long, self._summary = self._summary, _NOTHING
            await self._extend_summary([long], reserve)
        elif not count:
            return
        self._trimmed("summarised", count)

    async def _extend_summary(self, gone: list[Entry], reserve: int) -> None:
        before, covered = self._summary, 0
        for entry in (before, *gone):
            covered |= entry.covers
        texts = [
            self._shortened.pop(entry, entry.short or entry).transcript()
            for entry in gone
            if not entry.bit & covered
        ]
        if texts:
            so_far = before.transcript().removeprefix(_SUMMARY)
            words = await self._fold(so_far, texts, reserve - self._framing(_SUMMARY))
            self._summary = Entry(Message("user", _SUMMARY + words))
            self._summary.covers = covered | sum(entry.bit for entry in gone)

    async def _shorten(self, pinned: list[Entry], room: int) -> None:
        """Makes what may not be dropped fit: tool results give way before answers."""
        rounds = [entry for entry in pinned if entry not in self._newest]
        room_for_rounds = max(room - self._size(self._newest), room // 2)
        if self._size(rounds) > room_for_rounds:
            self._cut_rounds(rounds, room_for_rounds)
        sizes = [self._size([entry]) for entry in self._newest]
        share = fair_share(sizes, room - self._size(rounds))
        for entry, size in zip(self._newest, sizes):
            if size > share:
                await self._summarise_answer(entry, share)
        if self._size(pinned) > room:
            raise NoRoom(
                "the newest tool calls do not fit, even with their results cut"
            )

    def _cut_rounds(self, rounds: list[Entry], room: int) -> None:
        def yields(message: Message) -> bool:
            return message.role != "user"

        counter = self._counter
        sizes = [
            counter.count(m.content) for e in rounds for m in e.messages if yields(m)
        ]
        frame = sum(entry.size(counter, True) for entry in rounds) - sum(sizes)
        share = fair_share(sizes, room - frame)
        for entry in rounds:
            self._shortened[entry] = Entry(
                *(
                    (
                        replace(m, content=counter.cut(m.content, share))
                        if yields(m)
                        else m
                    )
                    for m in entry.messages
                )
            )
        self._trimmed("cut", sum(size > share for size in sizes))

    async def _summarise_answer(self, entry: Entry, share: int) -> None:
        short = self._shortened.get(entry, entry.short or entry)
        if self._size([short]) > share:
            answer = short.transcript()
            label = answer.partition("\n")[0][:80].removesuffix(" (summary)")
            label += " (summary)\n"
            size = min(share - self._framing(label), self._budget.summary_max_tokens)
            short = Entry(Message("user", label + await self._fold("", [answer], size)))
        if entry not in self._shortened and not entry.short:
            self.history = self.history.replacing(entry, entry.with_short(short))
        self._shortened[entry] = short
        self._trimmed("summarised", 1)

    async def _fold(self, summary: str, texts: list[str], size: int) -> str:
        limit = self._budget.max_input_tokens
        if size < min(LEAST_TOKENS, self._budget.summary_max_tokens):
            raise NoRoom("there is no room for a summary of what does not fit")
        return await fold(
            summary,
            texts,
            size=min(size, limit // 3),
            limit=limit,
            counter=self._counter,
            summarise=self._summarise,
        )

    def _framing(self, label: str) -> int:
        return MESSAGE_OVERHEAD + self._counter.bound(label)

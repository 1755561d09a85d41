"""The messages of one agent's turn, kept within the budget from call to call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Literal

from flowc_runtime.agent.budget.layout import fair_share, merged
from flowc_runtime.agent.budget.pages import Pages
from flowc_runtime.agent.budget.summaries import LEAST_TOKENS, NoRoom, Summarise, fold
from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.agent.budget.tool_round import Results, ToolRound
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import MESSAGE_OVERHEAD, Entry, History
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.settings import Budget

Trimmed = Callable[[Literal["dropped", "summarised", "cut"], int], None]

_SUMMARY = "[Summary of earlier messages]\n"
_USEFUL_SUMMARY = 96
_NOTHING = Entry()
OMITTED = Message("user", "[Earlier messages omitted]")


class Window:
    """In order: instructions, any earlier conversation, task, notes, summary, upstream
    answers, closing, and the turn's own rounds."""

    def __init__(
        self,
        budget: Budget,
        *,
        instructions: str,
        task: str,
        notes: Sequence[str],
        history: History,
        closing: str,
        pages: Pages | None,
        summarise: Summarise,
        trimmed: Trimmed,
        files: Sequence[File] = (),
    ) -> None:
        self._budget, self._counter = budget, Tokenizer(budget)
        self._summarise, self._trimmed = summarise, trimmed
        self.history = history
        """With what has been summarised, so that later turns need not do so again."""
        self.pages = pages or Pages(self._counter)
        self.losses: tuple[str, ...] = ()
        """What should have gone whole, and did not."""
        system = [Message("system", instructions)] if instructions else []
        self._system = Entry(*system)
        self._files = tuple(files)
        # In a kept conversation the closing is what is asked now.
        first, last = ((), self._files) if closing and not task else (self._files, ())
        self._task = Entry(Message("user", task, files=first))
        self._notes = [Entry(Message("user", note)) for note in notes]
        self._closing = (
            Entry(Message("user", closing, files=last)) if closing else _NOTHING
        )
        self._summary = history.summary or _NOTHING
        self._answers: Sequence[Entry] = history.entries
        self._whole = dict.fromkeys([*self._notes, *history.newest])
        self._rounds: list[Entry] = []
        self._tool_round: tuple[Entry, ToolRound] | None = None
        self._shortened: dict[Entry, Entry] = {
            entry: _without(entry, files)
            for entry in history.entries
            if files and entry.files
        }

    def copy(self) -> Window:
        other = copy(self)
        other._rounds, other._shortened = [*self._rounds], {**self._shortened}
        return other

    def add_exchange(self, said: Message, response: str) -> None:
        self._rounds.append(Entry(said, Message("user", response)))

    def add_tool_round(
        self, said: Message, results: Results, files: Mapping[int, tuple[File, ...]]
    ) -> list[str]:
        """Gives what the agent will be shown for each of its calls."""
        most = self._budget.max_tool_result_tokens
        latest = ToolRound(said, results, self.pages, most, files)
        entry, self.pages = latest.lay_out()
        self._rounds.append(entry)
        self._tool_round = entry, latest
        shown = [message.content for message in entry.messages[1:]]
        if count := sum(r not in (None, s) for (_, r), s in zip(results, shown)):
            self._trimmed("cut", count)
        return shown

    async def fit(self, schemas: Entry = _NOTHING) -> tuple[Message, ...]:
        """The next request. `schemas` holds what its tools or answer type add."""
        fixed = (self._system, self._task, self._closing, schemas)
        counted = self._counted(fixed)
        if self._is_too_many() or not self._fits(counted, self._budget.tokens):
            await self._trim(fixed)
        messages = merged([self._system, *self._laid_out()])
        first = len(self._system.messages)
        if messages[first + 1 :] and not messages[first].content:
            # A kept conversation has lost its start, and a user must speak first.
            return (*messages[:first], OMITTED, *messages[first + 1 :])
        return messages

    def ending_in(self, answer: Message, *, with_task: bool) -> History:
        """The conversation with its answer, for the agent's next visit to go on from."""
        entries, summary = self._laid_out(), self._summary
        if with_task and self._task.messages[0].content:
            summary = _NOTHING  # It stays in its place, after that task.
        else:
            left_out = {self._task, self._summary, *self._notes}
            entries = [entry for entry in entries if entry not in left_out]
        kept = [
            Entry(*entry.messages, order=entry.order if entry.precedes_task else ())
            for entry in entries
            if entry.messages
        ]
        return History((*kept, Entry(answer)), (), Entry(*summary.messages))

    def _laid_out(self) -> list[Entry]:
        entries = (
            *(entry for entry in self._answers if entry.precedes_task),
            self._task,
            *self._notes,
            self._summary,
            *(entry for entry in self._answers if not entry.precedes_task),
            self._closing,
            *self._rounds,
        )
        return [self._shortened.get(entry, entry) for entry in entries]

    def _counted(self, fixed: Sequence[Entry]) -> list[Entry]:
        """A limit of the spec's own bounds the request. The default bounds history."""
        older = (entry for entry in self._answers if entry not in self._whole)
        history = [self._summary, *older, *self._rounds]
        is_limited = self._budget.max_input_tokens is not None
        return [*fixed, *self._whole, *history] if is_limited else history

    def _is_too_many(self) -> bool:
        """However many answers come directly before, its rounds get half of the places."""
        places = self._budget.history_window_messages
        own, answers = _messages(self._rounds), _messages(self._answers)
        has_older = answers > _messages(self.history.newest)
        return own + answers > places and (has_older or own > places // 2)

    def _fits(self, entries: Sequence[Entry], room: int) -> bool:
        return self._size(entries, False) <= room or self._size(entries) <= room

    def _size(self, entries: Iterable[Entry], exact: bool = True) -> int:
        shortened, counter = self._shortened, self._counter
        return sum(shortened.get(e, e).size(counter, exact) for e in entries)

    async def _trim(self, fixed: Sequence[Entry]) -> None:
        budget, counted = self._budget, self._counted(fixed)
        calls = self._tool_round[:1] if self._tool_round else ()
        latest = list(dict.fromkeys([*calls, *self._rounds[-1:]]))
        pinned = {*self._whole, *latest}
        older = [e for e in (*self._answers, *self._rounds) if e not in pinned]
        if not older and self._fits(counted, budget.tokens):
            return
        reserve = 0
        if budget.strategy != "truncate" and (older or self._summary.messages):
            reserve = min(budget.summary_max_tokens, budget.tokens // 4)
            reserve += self._framing(_SUMMARY)
        exact = self._size(counted, False) + reserve > budget.tokens
        if budget.max_input_tokens is None:
            room = budget.tokens - reserve
            if self._size(latest, exact) > room:
                self._cut_results(latest, room)
        else:
            if exact:
                reserve = await self._make_room(fixed, latest, reserve)
            room = budget.tokens - reserve - self._size([*fixed, *self._whole], exact)
        # Much leaves at once, so that the requests which follow share a prefix, which
        # providers cache. Less leaves where it is lost.
        part = 2 if budget.strategy == "truncate" else 4
        room = room // part - self._size(latest, exact)
        places = budget.history_window_messages // part
        places -= _messages([*self.history.newest, *latest])
        for entry in reversed(older):
            room -= self._size([entry], exact)
            places -= len(entry.messages)
            if room < 0 or places < 0:
                break
            pinned.add(entry)
        await self._evict(pinned, reserve)

    async def _make_room(
        self, fixed: Sequence[Entry], latest: list[Entry], reserve: int
    ) -> int:
        """Fits in what may not leave, and gives what the summary keeps of its reserve."""
        room, whole = self._budget.tokens - self._size(fixed), self._size(self._whole)
        may_summarise = self._budget.strategy == "summarize"
        if room < 0:
            task = "the task with its files" if self._files else "the task"
            raise NoRoom(
                f"the instructions, {task} and the tool or answer schemas "
                f"alone take {self._size(fixed)} tokens"
            )
        if whole > room and not may_summarise:
            raise NoRoom(
                f"it needs {self._size(fixed) + whole} tokens to see the answers before "
                "it whole (`strategy: summarize` would let it see a summary)"
            )
        spare = room - whole - self._size(latest)
        if latest or (may_summarise and spare < _USEFUL_SUMMARY):
            spare = max(spare, (room if may_summarise else room - whole) // 3)
        reserve = min(reserve, spare)
        room -= reserve
        # Tool results give way before answers, as the rest of one can still be read.
        for_rounds = max(room - whole, room // 2 if may_summarise else 0)
        if self._size(latest) > for_rounds:
            self._cut_own_words(latest, for_rounds)
            self._cut_results(latest, for_rounds)
        if may_summarise:
            sizes = [self._size([entry]) for entry in self._whole]
            share = fair_share(sizes, room - self._size(latest))
            for entry, size in zip(self._whole, sizes):
                if size > share:
                    await self._summarise_answer(entry, share)
        if self._size([*self._whole, *latest]) > room:
            raise NoRoom(
                "the newest tool calls do not fit, even with their results cut"
            )
        return reserve

    def _cut_own_words(self, latest: list[Entry], room: int) -> None:
        """An answer that was sent back may take half of the room beside tool results."""
        entry = latest[-1]
        said, *response = self._shortened.get(entry, entry).messages
        room = room // len(latest) - self._size([Entry(*response)]) - MESSAGE_OVERHEAD
        if not said.calls and not self._counter.fits(said.content, room):
            said = replace(said, content=self._counter.cut(said.content, room))
            self._shortened[entry] = Entry(said, *response)
            self._lose("it was shown only the start of its own earlier answer")
            self._trimmed("cut", 1)

    def _cut_results(self, latest: list[Entry], room: int) -> None:
        if not self._tool_round:
            return
        entry, calls = self._tool_round
        sizes = self._result_sizes(entry)
        room -= self._size(latest) - sum(sizes)
        if self._budget.max_input_tokens is None:
            most = self._budget.max_tool_result_tokens
            room = max(room, self._budget.tokens // 2, most)
        # Shorter pages can leave something to read for a call that had nothing.
        while sum(sizes) > room and (share := fair_share(sizes, room)) < calls.tokens:
            self._trimmed("cut", sum(size > share for size in sizes))
            calls = calls._replace(tokens=share)
            self._shortened[entry], self.pages = calls.lay_out()
            self._tool_round = entry, calls
            sizes = self._result_sizes(entry)

    def _result_sizes(self, entry: Entry) -> list[int]:
        _, *results = self._shortened.get(entry, entry).messages
        return [self._counter.count(message.content) for message in results]

    async def _evict(self, staying: set[Entry], reserve: int) -> None:
        answers = [entry for entry in self._answers if entry not in staying]
        rounds = [entry for entry in self._rounds if entry not in staying]
        self._answers = [entry for entry in self._answers if entry in staying]
        self._rounds = [entry for entry in self._rounds if entry in staying]
        count = _messages([*answers, *rounds])
        for file in (file for entry in (*answers, *rounds) for file in entry.files):
            if file not in self._files:
                self.losses += (
                    f"the file {file.name} had left its history when it answered",
                )
        if self._budget.strategy == "truncate":
            # Later steps start from the same place, unless its own rounds took the room.
            if answers and not self._rounds:
                self._summary = _standing_for([self._summary, *answers])
                self._pass_on(answers)
            if count:
                self._trimmed("dropped", count)
            return
        # Answers leave first, and apart: later steps get their summary, but must
        # see nothing of this turn's tool calls.
        if answers:
            await self._extend_summary(answers, reserve)
            self._pass_on(answers)
        # Without tool calls, they are only answers that were sent back.
        if rounds and self._tool_round:
            await self._extend_summary(rounds, reserve)
        if not self._fits([self._summary], reserve):
            long, self._summary = self._summary, _NOTHING
            await self._extend_summary([long], reserve)
        elif not count:
            return
        self._trimmed("summarised" if answers or self._tool_round else "dropped", count)

    def _pass_on(self, gone: list[Entry]) -> None:
        left = set(gone)
        entries = (entry for entry in self.history.entries if entry not in left)
        self.history = History(tuple(entries), self.history.newest, self._summary)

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
            summary = Message("user", _SUMMARY + words)
            self._summary = _standing_for([before, *gone], summary)

    async def _summarise_answer(self, entry: Entry, share: int) -> None:
        author = entry.transcript().partition("\n")[0][:80]
        short = self._shortened.get(entry, entry.short or entry)
        if self._size([short]) > share:
            label = f"{author} (summary)\n"
            size = min(share - self._framing(label), self._budget.summary_max_tokens)
            words = await self._fold("", [short.transcript()], size)
            short = Entry(Message("user", label + words))
        if entry not in self._shortened and not entry.short:
            self.history = self.history.replacing(entry, entry.with_short(short))
        self._shortened[entry] = short
        self._lose(f"it was shown only a summary of {author.rstrip(':')}")
        for file in entry.files:
            self._lose(f"it was not shown the file {file.name}")
        self._trimmed("summarised", 1)

    async def _fold(self, summary: str, texts: list[str], size: int) -> str:
        limit = self._budget.tokens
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

    def _lose(self, what: str) -> None:
        self.losses += (f"{what}, to keep to contextBudget.maxInputTokens",)

    def _framing(self, label: str) -> int:
        return MESSAGE_OVERHEAD + self._counter.bound(label)


def _messages(entries: Iterable[Entry]) -> int:
    return sum(len(entry.messages) for entry in entries)


def _standing_for(gone: list[Entry], *summary: Message) -> Entry:
    entry = Entry(*summary)
    for each in gone:
        entry.covers |= each.covers | each.bit
    return entry


def _without(entry: Entry, files: Sequence[File]) -> Entry:
    """A file that is attached again is sent only once."""
    messages = (
        replace(m, files=tuple(f for f in m.files if f not in files))
        for m in entry.messages
    )
    return Entry(*messages)

"""A run as one turn of a conversation: what its agents see of it, and what they add."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from flowc_runtime.agent.loop import Turn
from flowc_runtime.core import branch
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import BEFORE_TASK, Entry, History
from flowc_runtime.core.past import Json, Past, entry_json, messages_of
from flowc_runtime.core.runner import Runner
from flowc_runtime.definitions.values import text
from flowc_runtime.flow.memories import Memories

NO_ANSWER = "(no answer)"
_WENT_ON = Message("user", "[The workflow went on, and gave the answer that follows.]")


class _Visit(NamedTuple):
    order: tuple[int, int]
    agent: str
    value: object
    """None for a transfer."""
    entries: Sequence[Entry]
    """Its tool rounds. Under `keepHistory`, its whole conversation in this turn."""
    is_whole: bool
    sees_untrusted: bool
    has_failed: bool


class _Backlog(Entry):
    """Entries that lie beyond any window, read only if an agent has to let them go."""

    __slots__ = ("_past",)

    def __init__(self, past: Past, like: Entry) -> None:
        super().__init__(order=like.order, serial=like.serial)
        self._past = past
        del self.messages

    def __getattr__(self, name: str) -> Any:
        if name != "messages":
            raise AttributeError(name)
        shared = (entry for entry in self._past.read_backlog() if not entry["owner"])
        self.messages = tuple(said for entry in shared for said in messages_of(entry))
        return self.messages


class ChatTurn:
    def __init__(self, past: Past, runner: Runner, memories: Memories) -> None:
        """Puts the conversation upstream of the first step."""
        self._past, self._runner, self._memories = past, runner, memories
        self.speaker: str | None = past.values.get("speaker")
        """The agent that a Handoff is with."""
        self.handed_to: str | None = None
        """Set by a Handoff, whose members all see each other's tool results."""
        self._visits: list[_Visit] = []
        self._readers: set[str] = set()
        self._summary = (0, "")
        """The furthest that was made: how many entries it adds, and its text."""
        self._counts: list[int] = []
        """By serial, how many of the conversation's entries lie up to that one."""
        runner.state.starting_vars = past.values.get("vars") or {}
        memories.restore(past.values.get("kept") or {}, runner.workflow.budget)
        branch.current.set(branch.BranchContext(self._history()))

    def note(self, turn: Turn[Any], value: object, *, has_failed: bool = False) -> None:
        """Takes an agent's visit once it has answered, transferred or failed."""
        if (window := turn.window) is None:
            return
        at, name = branch.current.get(), turn.agent.name
        self.note_summary(window.earlier_summary)
        entries, is_whole = list[Entry](), False
        if not turn.has_prompt and at.item is None:
            self._readers.add(name)
            entries = [e for e in window.rounds if e.messages[0].calls]
            if turn.kept and value is not None:
                own = turn.kept.history.entries
                entries, is_whole = [e for e in own if not e.precedes_task], True
        order = at.superstep, self._runner.workflow.ranks.get(name, -1)
        self._forget_repeated(order, entries)
        untrusted = turn.agent.sees_untrusted
        self._visits.append(
            _Visit(order, name, value, entries, is_whole, untrusted, has_failed)
        )

    def changes(self, output: object) -> Json:
        """What the turn adds to the conversation."""
        visits = sorted(self._visits, key=lambda visit: visit.order)
        spoke = [visit for visit in visits if not visit.has_failed]
        answering = next((v for v in reversed(spoke) if v.value == output), None)
        answer = Message("assistant", text(output).strip() or NO_ANSWER)
        entries = [
            entry_json([Message("user", self._runner.task)]),
            *self._entries(visits, answering),
            entry_json([answer]),
        ]
        agent = self.handed_to or (answering.agent if answering else _last(spoke))
        return {"agent": agent, "entries": entries, "values": self._changed_values()}

    def _forget_repeated(self, order: tuple[int, int], rounds: Sequence[Entry]) -> None:
        """A retry is given the results of the calls that the failed attempt had made."""
        for number, visit in enumerate(self._visits):
            if visit.has_failed and visit.order == order:
                again = {entry.transcript() for entry in rounds}
                left = [e for e in visit.entries if e.transcript() not in again]
                self._visits[number] = visit._replace(entries=left)

    def _history(self) -> History:
        past, summary = self._past, None
        if words := past.values.get("summary"):
            said = self._entry(0, Message("user", words))
            summary = Entry(*said.messages, order=said.order)
            summary.covers = said.bit
        entries: list[Entry] = []
        if past.backlog:
            entries.append(_Backlog(past, self._entry(past.backlog)))
        for count, data in enumerate(past.entries, past.backlog + 1):
            entries.append(self._entry(count, *messages_of(data)))
            entries[-1].owner = data["owner"]
        return History(tuple(entries), (), summary)

    def _entry(self, count: int, *messages: Message) -> Entry:
        self._counts.append(count)
        return self._runner.transcript.entry(*messages, order=(BEFORE_TASK, count))

    def note_summary(self, summary: Entry | None) -> None:
        covered = summary.covers & ((1 << len(self._counts)) - 1) if summary else 0
        if summary and covered:
            count = self._counts[covered.bit_length() - 1]
            self._summary = max(self._summary, (count, summary.transcript()))

    def _entries(
        self, visits: Sequence[_Visit], answering: _Visit | None
    ) -> Iterator[Json]:
        """What a step kept from the others within the turn, it keeps from them after."""
        latest = {visit.agent: visit for visit in visits if visit.is_whole}
        for number, visit in enumerate(visits):
            if visit.is_whole and visit is not latest[visit.agent]:
                continue
            has_answered = answering and answering.agent == visit.agent
            is_shared = self.handed_to or (has_answered and not visit.sees_untrusted)
            groups = [entry.messages for entry in visit.entries]
            if visit.is_whole:
                last = groups.pop()
                groups += [] if visit is answering else [(*last, _WENT_ON)]
            for index, messages in enumerate(groups):
                renamed = _with_new_ids(messages, (self._past.turn, number, index))
                yield entry_json(renamed, "" if is_shared else visit.agent)

    def _changed_values(self) -> Json:
        before = self._past.values
        values: Json = {
            "speaker": self.speaker,
            "kept": self._memories.as_json(except_own_of=self._readers) or None,
        }
        if count := self._summary[0]:
            values["summarised"] = before.get("summarised", 0) + count
            values["summary"] = self._summary[1]
        return {name: v for name, v in values.items() if v != before.get(name)}


def _last(visits: Sequence[_Visit]) -> str | None:
    """The agent that spoke last, unless several did at once."""
    names = {visit.agent for visit in visits if visit.order[0] == visits[-1].order[0]}
    return names.pop() if len(names) == 1 else None


def _with_new_ids(messages: Iterable[Message], place: object) -> Iterator[Message]:
    """Some servers number their calls anew each time, and others refuse an id twice."""

    def new(call_id: str) -> str:
        return call_id and digest_of(place, call_id)[:9]

    for message in messages:
        calls = tuple(replace(call, id=new(call.id)) for call in message.calls)
        yield replace(message, calls=calls, call_id=new(message.call_id))

"""What an agent with `keepHistory` carries from one visit to the next."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from flowc_runtime.agent.budget.pages import Pages
from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import Entry, History
from flowc_runtime.core.past import Json, entry_json, messages_of
from flowc_runtime.definitions.settings import Budget


@dataclass(frozen=True)
class KeptHistory:
    history: History
    """Its conversation as its last request had it, and then its answer."""
    pages: Pages
    digest: str
    """Of all that it was given and has said, however much of that was trimmed."""
    answer: Message
    """Its last answer as other steps see it."""
    seen: frozenset[int | Entry]
    """The entries upstream that it has been shown."""

    def followed_by(self, upstream: History) -> History:
        """The conversation, and then what is upstream and new to it."""
        unseen = [entry for entry in upstream.entries if _name(entry) not in self.seen]
        own = next((e for e in unseen if e.messages == (self.answer,)), None)
        new = {e: Entry(*e.messages) for e in unseen if e is not own}
        newest = [new[entry] for entry in upstream.newest if entry in new]
        if own in upstream.newest:
            newest.insert(0, self.history.entries[-1])
        missed = self._missed(upstream, has_gap=len(unseen) == len(upstream.entries))
        entries = (*self.history.entries, *missed, *new.values())
        return History(entries, tuple(newest), self.history.summary)

    def as_json(self) -> Json:
        """For the next turn of a conversation, in which nothing is upstream yet."""
        summary = self.history.summary
        return {
            "entries": [entry_json(entry.messages) for entry in self.history.entries],
            "summary": entry_json(summary.messages if summary else ()),
            "digest": self.digest,
        }

    @classmethod
    def from_json(cls, data: Json, budget: Budget) -> KeptHistory:
        entries = tuple(Entry(*messages_of(entry)) for entry in data["entries"])
        history = History(entries, (), Entry(*messages_of(data["summary"])))
        pages, nothing = Pages(Tokenizer(budget)), Message("user", "")
        return cls(history, pages, data["digest"], nothing, frozenset())

    def _missed(self, upstream: History, has_gap: bool) -> Iterator[Entry]:
        """A summary that another step has made of answers which this one never saw."""
        summary = upstream.summary
        if summary and summary.messages and summary not in self.seen:
            shown = sum(1 << name for name in self.seen if isinstance(name, int))
            if summary.covers & ~shown or (has_gap and not summary.covers):
                yield Entry(*summary.messages)


def names_in(upstream: History) -> frozenset[int | Entry]:
    return frozenset(map(_name, filter(None, [upstream.summary, *upstream.entries])))


def _name(entry: Entry) -> int | Entry:
    return entry if entry.serial is None else entry.serial

"""What an agent may be shown, in the units that the budget keeps or lets go."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Protocol

from flowc_runtime.core.attachments import file_tokens
from flowc_runtime.core.effects import Message
from flowc_runtime.definitions.files import File

MESSAGE_OVERHEAD = 4
"""Tokens for a message's role and framing."""
BEFORE_TASK = -1
"""Starts the `order` of an entry from the conversation that led up to the task."""


class TokenCounter(Protocol):
    def count(self, text: str) -> int: ...

    def bound(self, text: str) -> int: ...


class Entry:
    """Messages that stay or go together: an answer, or tool calls with their results."""

    __slots__ = (
        "_bound",
        "_count",
        "covers",
        "messages",
        "order",
        "owner",
        "serial",
        "short",
    )

    def __init__(
        self, *messages: Message, order: tuple[int, ...] = (), serial: int | None = None
    ) -> None:
        self.messages, self.order, self.serial = messages, order, serial
        self.owner = ""
        """In a conversation, the one agent that may see it, if no other may."""
        self.covers = 0
        """For a summary, a bit for the `serial` of each entry that it stands for."""
        self.short: Entry | None = None
        """An answer's own summary, once some turn had no room for the whole."""
        self._bound: int | None = None
        self._count: int | None = None

    @property
    def bit(self) -> int:
        return 0 if self.serial is None else 1 << self.serial

    @property
    def precedes_task(self) -> bool:
        return self.order[:1] == (BEFORE_TASK,)

    @property
    def files(self) -> list[File]:
        return [file for message in self.messages for file in message.files]

    def with_short(self, short: Entry) -> Entry:
        """A copy: to change the entry would let parallel steps see each other's work."""
        entry = copy(self)
        entry.short = short
        return entry

    def size(self, counter: TokenCounter, exact: bool) -> int:
        """Its tokens, counted once; unless `exact`, an upper bound that costs little."""
        overhead = MESSAGE_OVERHEAD * len(self.messages)
        if exact:
            if self._count is None:
                self._count = overhead + self._tokens(counter.count)
            return self._count
        if self._bound is None:
            self._bound = overhead + self._tokens(counter.bound)
        return self._bound

    def transcript(self) -> str:
        """The entry as a summary's reader sees it."""
        lines = []
        for message in self.messages:
            speaker = {"tool": "[tool result]\n", "assistant": "[assistant]\n"}
            if message.content:
                lines.append(speaker.get(message.role, "") + message.content)
            lines += [f"[tool call] {c.name}({c.arguments})" for c in message.calls]
        return "\n".join(lines)

    def _tokens(self, count: Callable[[str], int]) -> int:
        in_files = sum(file_tokens(file, count) for file in self.files)
        return in_files + sum(map(count, self._texts()))

    def _texts(self) -> list[str]:
        texts = []
        for message in self.messages:
            texts.append(message.content)
            for call in message.calls:
                texts.append(
                    f'{{"name": "{call.name}", "arguments": {call.arguments}}}'
                )
            if message.carry:
                texts += [v for v in message.carry.values() if isinstance(v, str)]
        return texts


def labelled(author: str, words: str, files: tuple[File, ...] = ()) -> Message:
    return Message("user", f"[{author}]\n{words}", files=files)


@dataclass(frozen=True, slots=True)
class History:
    """What was said before an agent's turn, oldest first."""

    entries: tuple[Entry, ...] = ()
    newest: tuple[Entry, ...] = ()
    """The answers directly before the turn, which are never dropped."""
    summary: Entry | None = None
    """Stands for the entries that have left the window. Under `truncate` it is empty."""

    def after(self, entry: Entry) -> History:
        return History((*self.entries, entry), (entry,), self.summary)

    def replacing(self, old: Entry, new: Entry) -> History:
        def swap(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
            return tuple(new if entry is old else entry for entry in entries)

        return History(swap(self.entries), swap(self.newest), self.summary)

    def plus(self, author: str, words: str, files: tuple[File, ...] = ()) -> History:
        return self.after(Entry(labelled(author, words, files)))

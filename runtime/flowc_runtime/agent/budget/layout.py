"""Sharing room among messages, and laying them out as chat templates want."""

from __future__ import annotations

from itertools import groupby
from operator import attrgetter

from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import Entry


def fair_share(sizes: list[int], room: int) -> int:
    """The largest cap on each size under which they add up to at most `room`."""
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def merged(entries: list[Entry]) -> tuple[Message, ...]:
    """Joins the user's neighbouring messages, which chat templates refuse."""
    messages: list[Message] = []
    flat = [message for entry in entries for message in entry.messages]
    for role, group in groupby(flat, attrgetter("role")):
        neighbours = list(group)
        if role == "user" and len(neighbours) > 1:
            texts = (message.content for message in neighbours if message.content)
            files = tuple(file for message in neighbours for file in message.files)
            neighbours = [Message("user", "\n\n".join(texts), files=files)]
        messages += neighbours
    return tuple(messages)

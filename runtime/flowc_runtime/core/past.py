"""What a run that is a turn of a conversation starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from flowc_runtime.core.effects import Call, Message

Json = dict[str, Any]


@dataclass(frozen=True)
class Past:
    """It is JSON data, as a conversation keeps it, and so part of that format."""

    entries: Sequence[Json] = ()
    """The latest that no summary stands for, as `entry_json` gives them."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """By the names in `VALUES`."""
    backlog: int = 0
    """How many come before those. They pile up while no agent reads the conversation."""
    read_backlog: Callable[[], Sequence[Json]] = tuple
    chat: str = ""
    """The conversation's id. Without one, the caller keeps the messages."""
    turn: int = 0
    """The number that this turn will have, from 1."""

    def as_json(self) -> Json:
        entries = [*self.read_backlog(), *self.entries]
        return {"entries": entries, "values": dict(self.values)}


VALUES = ("summarised", "summary", "speaker", "vars", "plugins", "kept")
"""`summarised` counts the entries, from the first, that `summary` stands for."""


def entry_json(messages: Iterable[Message], owner: str = "") -> Json:
    """Messages that stay or go together. Only its `owner` sees one that has any."""
    return {"messages": [_message_json(each) for each in messages], "owner": owner}


def messages_of(entry: Json) -> list[Message]:
    return [
        replace(Message(**data), calls=tuple(Call(**c) for c in data.get("calls", ())))
        for data in entry["messages"]
    ]


def _message_json(message: Message) -> Json:
    """Without the provider's own fields, as another may read it in the next turn."""
    notes = (f"[The file {file.name} is no longer shown.]" for file in message.files)
    content = "\n".join(filter(None, [message.content, *notes]))
    data: Json = {"role": message.role, "content": content}
    if message.calls:
        data["calls"] = [asdict(call) for call in message.calls]
    return data | {"call_id": message.call_id} if message.call_id else data

"""What a place that keeps runs must offer. SQLite and Temporal each do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


class EventRow(NamedTuple):
    identity: str
    """The same for an event that a later attempt replays, whose row replaces this."""
    attempt: int
    position: int
    time: float
    elapsed: float
    event: str


class RunStorage(Protocol):
    """One run, which only this process drives. Nothing that it is given holds a secret."""

    def info(self) -> Json: ...

    def records(self) -> list[Json]: ...

    def files(self) -> Mapping[str, bytes]:
        """The bytes of the files that its info and records refer to, by SHA-256."""

    def add_files(self, files: Mapping[str, bytes]) -> None:
        """They are saved with the next write, or before it."""

    def event_times(self) -> dict[str, tuple[float, float]]:
        """By identity, each event's `time` and `elapsed`."""

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        """Saves all or nothing, in order. A record replaces the one with its `id`.

        `durable` asks that it outlive a power cut. Raises a `FlowError`.
        """

    async def flush(self) -> None:
        """Returns once all that was written outlives this process."""

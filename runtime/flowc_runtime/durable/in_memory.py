"""A `RunStorage` in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from flowc_runtime.durable.storage import EventRow, Json


class MemoryStorage:
    def __init__(self) -> None:
        self._info: Json = {}
        self._files: dict[str, bytes] = {}
        self.by_id: dict[int, Json] = {}
        self.events: dict[str, EventRow] = {}

    def info(self) -> Json:
        return self._info

    def records(self) -> list[Json]:
        return [self.by_id[number] for number in sorted(self.by_id)]

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def add_files(self, files: Mapping[str, bytes]) -> None:
        self._files |= files

    def event_times(self) -> dict[str, tuple[float, float]]:
        return {name: (row.time, row.elapsed) for name, row in self.events.items()}

    def write(
        self,
        info: Json | None,
        records: Sequence[Json],
        events: Sequence[EventRow],
        *,
        durable: bool = False,
    ) -> None:
        self._info = info or self._info
        self.events |= {row.identity: row for row in events}
        self.by_id |= {record["id"]: record for record in records}

    async def flush(self) -> None:
        pass

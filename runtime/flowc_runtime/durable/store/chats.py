"""A conversation's SQLite file."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from flowc_runtime.core.past import VALUES, Json, Past
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store.errors import explained
from flowc_runtime.durable.store.sqlite import connect, format_version, pack, unpack

FORMAT = 1
DATABASE = "chat.sqlite"

_ROW = "number INTEGER PRIMARY KEY, data TEXT NOT NULL, checksum INTEGER NOT NULL"
_TABLES = ("chat", "runs", "turns", "entries", *VALUES)
"""A value's table has one row, with the number of the turn that changed it last."""


@dataclass(frozen=True, kw_only=True)
class ChatTurnInfo:
    """A turn that is part of a conversation. Secrets in it are masked."""

    run_id: str
    message: str
    answer: str
    """The result, as text. For a turn that acted and never answered, a note of that."""
    agent: str | None
    workflow: str
    origin: str
    time: float


class TurnRun(NamedTuple):
    """A run that was begun for a turn. It may never become part of the conversation."""

    run_id: str
    turn: int
    temporal: str | None = None
    """The address at which it runs, if it is not in the store."""


class ChatFile:
    def __init__(self, folder: Path | None, chat_id: str | None = None) -> None:
        """Without a folder it is in memory. With an id, it is made if it is new."""
        self.folder = folder or Path("memory")
        with self._explained():
            if folder is None:
                self._sql = sqlite3.connect(":memory:", check_same_thread=False)
            else:
                if chat_id is not None and not (folder / DATABASE).exists():
                    (folder / DATABASE).touch(0o600)
                self._sql = connect(folder / DATABASE, timeout=5)
        try:
            self.exists = self._open(chat_id)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._sql.close()

    @property
    def id(self) -> str:
        return str(self._rows("chat")[0]["id"])

    @property
    def length(self) -> int:
        return self._count("turns")

    def turns(self, after: int = 0) -> list[ChatTurnInfo]:
        return [ChatTurnInfo(**data) for data in self._rows("turns", after)]

    def runs(self) -> list[TurnRun]:
        return [TurnRun(**data) for data in self._rows("runs")]

    def open_run(self) -> TurnRun | None:
        """The latest run for the next turn, if one was begun."""
        latest = self._latest("runs")
        return TurnRun(**latest) if latest and latest["turn"] > self.length else None

    def past(self, most_entries: int) -> Past:
        """What the next turn starts from. Its backlog can be read until `close`."""
        rows = ((name, self._latest(name)) for name in VALUES)
        values = {name: row["value"] for name, row in rows if row}
        gone = values.get("summarised", 0)
        older = max(gone, self._count("entries") - most_entries)
        return Past(
            self._rows("entries", older),
            values,
            older - gone,
            partial(self._rows, "entries", gone, older),
            self.id,
            self.length + 1,
        )

    def begin(self, run: TurnRun) -> None:
        if self.open_run() != run:
            with self._transaction():
                self._add("runs", [run._asdict()])

    def join(self, info: RunInfo, added: Json) -> None:
        """Makes the run the next turn. Any number of processes may try, and one does."""
        entries = added["entries"]
        turn = ChatTurnInfo(
            run_id=info.id,
            message=entries[0]["messages"][0]["content"],
            answer=entries[-1]["messages"][0]["content"],
            agent=added["agent"],
            workflow=info.workflow,
            origin=info.origin,
            time=info.updated or time.time(),
        )
        with self._transaction():
            run = self.open_run()
            if run and (run.run_id, run.turn, self.id) == (
                info.id,
                info.turn,
                info.chat,
            ):
                self._add("turns", [asdict(turn)])
                self._add("entries", entries)
                for name in added["values"].keys() & set(VALUES):
                    self._sql.execute(f"DELETE FROM {name}")
                    self._add(name, [{"value": added["values"][name]}], run.turn)

    def _open(self, chat_id: str | None) -> bool:
        with self._explained():
            found = format_version(
                self._sql, FORMAT, f"the conversation at {self.folder}"
            )
        if found or chat_id is None:
            return bool(found)
        with self._transaction():
            for table in _TABLES:
                self._sql.execute(f"CREATE TABLE {table} ({_ROW})")
            self._add("chat", [{"id": chat_id}])
            self._sql.execute(f"PRAGMA user_version = {FORMAT}")
        return True

    def _add(self, table: str, rows: Sequence[Json], number: int | None = None) -> None:
        query = f"INSERT INTO {table} VALUES (?, ?, ?)"
        self._sql.executemany(query, ((number, *pack(row)) for row in rows))

    def _count(self, table: str) -> int:
        with self._explained():
            query = f"SELECT max(number) FROM {table}"
            return self._sql.execute(query).fetchone()[0] or 0

    def _latest(self, table: str) -> Any:
        return next(iter(self._rows(table, self._count(table) - 1)), None)

    def _rows(self, table: str, after: int = 0, last: int = 2**62) -> list[Json]:
        query = (
            f"SELECT data, checksum FROM {table} "
            "WHERE number > ? AND number <= ? ORDER BY number"
        )
        with self._explained():
            rows = self._sql.execute(query, (after, last)).fetchall()
            return [unpack(*row) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with explained(self.folder, "flowc chats --delete ID"):
            yield

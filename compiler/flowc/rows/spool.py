"""The checked rows, and what becomes of them, in a temporary file and not in memory."""

from __future__ import annotations

import json
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple

from flowc.diagnostics import counted
from flowc.project.loading import BadUse
from flowc.rows.cells import BadCell, is_empty
from flowc.rows.changed_inputs import EarlierRows
from flowc.rows.data_files import BadData, DataFile, Fault, Row, folded
from flowc.rows.inputs import Given
from flowc_runtime.core.digests import digest
from flowc_runtime.durable.store.batch import BatchFile

_MOST_FAULTS = 20
_SCHEMA = """
CREATE TABLE rows (line INTEGER PRIMARY KEY, cells TEXT, inputs TEXT, number INTEGER);
CREATE TABLE contents (line INTEGER PRIMARY KEY, content BLOB);
CREATE TABLE results (line INTEGER PRIMARY KEY, result BLOB);
"""


class CheckedRow(NamedTuple):
    row: Row
    given: Given
    number: int
    """By which the batch knows it, wherever it stands in the file."""


class Spool:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self.size = 0

    def fill(
        self, data: DataFile, check: Callable[[Row], Given], first: int | None = None
    ) -> None:
        """Raises `BadData`, which names the rows for which `check` raised `BadCell`."""
        faults = list[str]()
        bad = 0
        for row in islice(data.rows(), first):
            try:
                if isinstance(row, Fault):
                    raise BadCell(row.message)
                self._add(row, check(row))
            except BadCell as error:
                if (bad := bad + 1) <= _MOST_FAULTS:
                    stop = "" if str(error).endswith("?") else "."
                    faults.append(f"{data.path}:{row.line}: {error}{stop}")
        if bad > _MOST_FAULTS:
            faults.append(f"… and {bad - _MOST_FAULTS:,} more.")
        if bad:
            heading = f"{counted(bad, 'row')} cannot be used, so none was run."
            raise BadData("\n".join([heading, *faults]))
        if not self.size:
            raise BadData(f"{data.path} has no rows below its header.")

    def match(self, batch: BatchFile) -> None:
        """A row is the one that had the same cells, or else the same inputs.

        So no new column or input, nor both, makes it another row, which would act
        again. Equal rows are taken in order.
        """
        free = "SELECT line, cells, inputs FROM rows WHERE number IS NULL"
        numbered = "UPDATE rows SET number = ? WHERE line = ?"
        with batch.matching():
            for by in ("cells", "inputs"):
                for line, cells, inputs in self._paged(free):
                    if (number := batch.oldest_free(by, cells, inputs)) is not None:
                        batch.claim(number, cells, inputs, line)
                        self._sql.execute(numbered, (number, line))
            earlier = None
            for line, cells, inputs in self._paged(free):
                digests = json.loads(inputs)
                earlier = earlier or EarlierRows(batch.free_rows(), digests.keys())
                number = batch.claim(earlier.take(digests), cells, inputs, line)
                self._sql.execute(numbered, (number, line))

    def sample(self, size: int) -> None:
        """Keeps a sample that goes by the rows' inputs, and so is the same each time."""
        self._sql.create_function("digest", 1, digest)
        self._sql.execute(
            "DELETE FROM rows WHERE line NOT IN (SELECT line FROM rows "
            "ORDER BY digest(inputs), line LIMIT ?)",
            [min(size, self.size)],
        )
        self.size = min(size, self.size)

    def __iter__(self) -> Iterator[CheckedRow]:
        query = "SELECT line, number FROM rows WHERE true"
        return (self.at(line, number) for line, number in self._paged(query))

    def at(self, line: int, number: int = 0) -> CheckedRow:
        query = "SELECT content FROM contents WHERE line = ?"
        row, given = pickle.loads(self._sql.execute(query, [line]).fetchone()[0])
        return CheckedRow(row, given, number or line)

    def keep(self, line: int, result: object) -> None:
        query = "REPLACE INTO results VALUES (?, ?)"
        self._sql.execute(query, (line, pickle.dumps(result)))

    def result(self, line: int) -> Any:
        """What `keep` was given, or None."""
        query = "SELECT result FROM results WHERE line = ?"
        found = self._sql.execute(query, [line]).fetchone()
        return found and pickle.loads(found[0])

    def _add(self, row: Row, given: Given) -> None:
        filled = (
            (folded(n), cell) for n, cell in row.cells.items() if not is_empty(cell)
        )
        cells = digest(json.dumps(sorted(filled)))
        keys = row.line, cells, json.dumps(given.digests, sort_keys=True)
        self._sql.execute("INSERT INTO rows VALUES (?, ?, ?, NULL)", keys)
        content = row.line, pickle.dumps((row, given))
        self._sql.execute("INSERT INTO contents VALUES (?, ?)", content)
        self.size += 1

    def _paged(self, query: str) -> Iterator[Any]:
        """So that the table may change meanwhile."""
        query, last = f"{query} AND line > ? ORDER BY line LIMIT 500", 0
        while page := self._sql.execute(query, [last]).fetchall():
            yield from page
            last = page[-1][0]


@contextmanager
def open_spool() -> Iterator[Spool]:
    """SQLite unlinks such a file at once, so nothing is left even after a kill."""
    try:
        with closing(sqlite3.connect("")) as sql:
            sql.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
            yield Spool(sql)
    except sqlite3.OperationalError as error:
        raise BadUse(
            f"cannot keep the rows in a temporary file ({error}). Free some space, "
            "or set TMPDIR. What is recorded is kept."
        ) from None

"""Writes each row with its result, as CSV or JSON Lines."""

from __future__ import annotations

import csv
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from flowc.ir import types
from flowc.ir.types import ByName, Record, Type
from flowc.project.loading import BadUse
from flowc.project.writing import replacing
from flowc.rows.data_files import JSON_LINES, Json, Row, as_json
from flowc.rows.running import Ending

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@－＋＝＠]")
_NUMBER = re.compile(r" *[-+][0-9][0-9.,' \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?%?")


def check_target(target: Path, sources: Iterable[Path]) -> None:
    """Before any call, as the file is written only at the end."""
    if target.suffix.lower() not in (".csv", *JSON_LINES):
        raise BadUse(f"cannot tell how to write {target}. End it in .csv or .jsonl.")
    try:
        if target.exists() and not target.is_file():
            raise BadUse(f"{target} is not a file. Choose another path with `-o`.")
        for source in sources:
            if target.exists() and source.exists() and target.samefile(source):
                raise BadUse(
                    f"the results would overwrite {source}, which the batch reads. "
                    "Choose another path with `-o`."
                )
        folder = target.resolve().parent
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise BadUse(f"cannot write {target}: {error.strerror}.") from None


class Table:
    """The data's own columns, then `status`, `error` and the result's."""

    def __init__(self, own: Sequence[str], result: Type) -> None:
        options = types.members(types.non_null(result))
        objects = [each for each in options if isinstance(each, Record | ByName)]
        self._own = own
        self._fields = list(
            {n: None for each in objects for n in types.fields_of(each)}
        )
        self._has_whole = len(objects) < len(options) or not self._fields
        self._added: list[str] = []
        taken = {name.casefold() for name in own}
        whole = ["output"] if self._has_whole else []
        for name in ("status", "error", *self._fields, *whole):
            while name.casefold() in taken or name in self._added:
                name = f"output.{name}"
            self._added.append(name)

    def write(self, target: Path, rows: Iterable[tuple[Row, Ending]]) -> None:
        write = self._as_csv if target.suffix.lower() == ".csv" else self._as_json_lines
        try:
            with replacing(target) as file:
                write(file, rows)
        except OSError as error:
            raise BadUse(
                f"cannot write {target}: {error.strerror}. The results are recorded, "
                "so the same command will write them without paying again."
            ) from None

    def _as_csv(self, file: TextIO, rows: Iterable[tuple[Row, Ending]]) -> None:
        file.write("\ufeff")  # Excel reads UTF-8 only after this mark.
        bare, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)

        def write(values: list[Any]) -> None:
            cells = [*map(_cell, values)]
            # LibreOffice also splits at these, and would find a formula in `a;=1+1`.
            may_split = any(";" in cell or "\t" in cell for cell in cells)
            (quoting if may_split else bare).writerow(cells)

        write([*self._own, *self._added])
        for row, ending in rows:
            own = map(row.cells.get, self._own)
            write([*own, *self._values(ending)])

    def _as_json_lines(self, file: TextIO, rows: Iterable[tuple[Row, Ending]]) -> None:
        for row, ending in rows:
            added = dict(zip(self._added, self._values(ending)))
            line = as_json(row.cells | added)
            # Some readers end a line at these too.
            file.write(re.sub("[\x85\u2028\u2029]", _escaped, line) + "\n")

    def _values(self, ending: Ending) -> list[Any]:
        output = ending.output
        is_spread = isinstance(output, dict) and bool(self._fields)
        fields = [output.get(name) if is_spread else None for name in self._fields]
        whole = [None if is_spread else output] if self._has_whole else []
        return [ending.status, ending.remark or None, *fields, *whole]


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _cell(value: Any) -> str:
    """A spreadsheet takes text after an apostrophe as text. A signed number needs none."""
    if value is None or (isinstance(value, Json) and value == "null"):
        return ""
    text = value if isinstance(value, str) else as_json(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

"""Reads CSV, TSV and JSON Lines files as people save them, a row at a time."""

from __future__ import annotations

import csv
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from flowc.diagnostics import clipped, counted
from flowc.project.loading import BadUse

JSON_LINES = (".jsonl", ".ndjson")
MAX_CELL = 50_000_000
_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_OTHER_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), "as CSV (UTF-8)"),
    ".json": "as JSON Lines: one object a line, in a file named .jsonl",
    ".parquet": "as CSV or JSON Lines",
}


class BadData(BadUse):
    """The message names the file, and the line if there is one."""


class Json(str):
    """A cell of a JSON Lines file that is not text, in the spelling that it has there."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By column. A JSON Lines row may lack some."""


def folded(name: str) -> str:
    """`Ticket Text`, `ticket_text` and `ticketText` are one name."""
    return re.sub(r"[\s_\u200b\ufeff-]+", "", name).casefold()


def open_data(path: Path, wanted: Collection[str]) -> DataFile:
    """`wanted` names the columns that will be read, by which the header is found."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise BadData(f"cannot read {path}. Save it {_OTHER_FORMATS[suffix]}.")
    if path.exists() and not path.is_file():
        raise BadData(
            f"{path} is not a file. The data is read twice, so save it first."
        )
    return JsonLinesFile(path) if suffix in JSON_LINES else DelimitedFile(path, wanted)


class DataFile(ABC):
    columns: list[str]
    delimiter = ""
    header_line = 1
    skipped = 0
    """How many lines of text stand above the header."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def rows(self) -> Iterator[Row | Fault]:
        """Empty rows are left out. Raises `BadData` where it cannot go on."""

    def named(self, name: str) -> list[str]:
        """The columns that the name could mean."""
        return [column for column in self.columns if folded(column) == folded(name)]

    def is_repeated(self, column: str) -> bool:
        """Whether the header has this very name twice."""
        return False

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield file
        except OSError as error:
            raise BadData(f"cannot read {self.path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise self._not_utf8() from None

    def _not_utf8(self) -> BadData:
        return BadData(
            f"{self.path} is not UTF-8 text. Save it as UTF-8, which a spreadsheet "
            'calls "CSV UTF-8". It may now be UTF-16 or a Windows code page.'
        )


class Fault(NamedTuple):
    line: int
    message: str


class DelimitedFile(DataFile):
    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        super().__init__(path)
        csv.field_size_limit(MAX_CELL)
        with self._opened() as file:
            lines = list(islice(file, _HEADER_WITHIN))
        if any("\0" in line for line in lines[:1]):
            raise self._not_utf8()
        headers = [h for n in range(len(lines)) if (h := _header_at(lines, n))]
        if not headers:
            raise BadData(f"{path} is empty. It needs a header, and a row below it.")
        self._header = header = _likeliest(headers, lines, wanted)
        self.delimiter = header.delimiter
        self.header_line = header.start + 1
        self.skipped = sum(other.start < header.start for other in headers)
        self._names = _distinct(header.names)
        self.columns = [name for name in self._names if name]

    def is_repeated(self, column: str) -> bool:
        return self._header.names.count(column) > 1

    def rows(self) -> Iterator[Row | Fault]:
        header = self._header
        with self._opened() as file:
            reader = header.reader(islice(file, header.start, None), strict=True)
            line = header.start + 1
            try:
                for number, cells in enumerate(reader):
                    if number and any(map(str.strip, cells)):
                        yield self._row(line, cells)
                    line = header.start + reader.line_num + 1
            except csv.Error as error:
                cause = (
                    f"a cell is longer than {MAX_CELL:,} characters"
                    if "field limit" in str(error)
                    else "a quoted cell does not end with a quote. Put the whole "
                    'cell in quotes, and write each quote inside it as ""'
                )
                raise BadData(f"{self.path}:{line}: {cause}.") from None

    def _row(self, line: int, cells: list[str]) -> Row | Fault:
        names = self._names
        if any(map(str.strip, cells[len(names) :])):
            return Fault(
                line,
                f"this row has {len(cells)} cells, and the header has "
                f"{counted(len(self.columns), 'name')}. Put quotes around a cell that "
                f"holds {self.delimiter!r}, or name the column",
            )
        if cells[0].strip() == names[0] and self._is_header(cells):
            return Fault(line, "this row repeats the header. Remove it")
        cells += [""] * (len(names) - len(cells))
        return Row(line, {name: cell for name, cell in zip(names, cells) if name})

    def _is_header(self, cells: list[str]) -> bool:
        names = _without_trailing([cell.strip() for cell in cells])
        return len(names) > 1 and names == self._header.names


class _Header(NamedTuple):
    start: int
    """How many lines stand above it."""
    names: list[str]
    delimiter: str
    is_spaced: bool
    """Whether a space follows each delimiter, as people type it."""

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )


def _likeliest(
    headers: list[_Header], lines: list[str], wanted: Collection[str]
) -> _Header:
    """The first line that names the most of the wanted columns."""
    sought = set(map(folded, wanted))
    matches = [len(sought & set(map(folded, header.names))) for header in headers]
    if not max(matches):  # For the message that lists the columns.
        return max(headers, key=lambda header: len(header.names))
    first, *later = (h for h, count in zip(headers, matches) if count == max(matches))
    # A title may be just a column's name. Then a table with more columns follows it.
    for header in later if len(first.names) == 1 else ():
        widths = [len(cells) for cells in header.reader(lines[header.start :]) if cells]
        if len(widths) > 1 and set(widths) == {len(header.names)} != {1}:
            return header
    return first


def _header_at(lines: list[str], index: int) -> _Header | None:
    """The file's columns, if its header is on this line."""
    # Quoted text would mislead the sniffer, and can make it very slow.
    start = re.sub(r'"[^"]*"', "x", "".join(line[:5000] for line in lines[index:]))
    first = start.partition("\n")[0]
    delimiter = _NO_DELIMITER
    present = [d for d in _DELIMITERS if d in first]
    if present:
        shape = re.sub(r"[^,;\t|\n]+", "x", start if present[1:] else first)
        delimiter = _sniffed(shape, "".join(present)) or max(present, key=first.count)
    is_spaced = first.count(f"{delimiter} ") == first.count(delimiter) > 0
    header = _Header(index, [], delimiter, is_spaced)
    names = [name.strip() for name in next(header.reader(lines[index:]), ())]
    return header._replace(names=_without_trailing(names)) if any(names) else None


def _sniffed(sample: str, delimiters: str) -> str | None:
    try:
        return csv.Sniffer().sniff(sample, delimiters).delimiter
    except csv.Error:
        return None


def _without_trailing(names: list[str]) -> list[str]:
    while names and not names[-1]:
        names.pop()
    return names


def _distinct(names: list[str]) -> list[str]:
    """A column without a name is called by its place, and so is a second of one name."""
    found: list[str] = []
    for place, name in enumerate(names, start=1):
        own = name or f"column {place}"
        while own in found or (own != name and own in names):
            own = f"{own} ({place})"
        found.append(own)
    return found


class JsonLinesFile(DataFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        columns: dict[str, Any] = {}
        first_fault = None
        for row in self.rows():
            if isinstance(row, Row):
                columns |= dict.fromkeys(row.cells)
            else:
                first_fault = first_fault or row
        if first_fault and not columns:
            raise BadData(f"{path}:{first_fault.line}: {first_fault.message}.")
        if not columns:
            raise BadData(f"{path} is empty. It needs a JSON object on each line.")
        self.columns = list(columns)

    def rows(self) -> Iterator[Row | Fault]:
        with self._opened() as file:
            for line, text in enumerate(file, start=1):
                if text.strip():
                    try:
                        yield Row(line, _json_cells(text))
                    except (ValueError, RecursionError) as error:
                        cause = getattr(error, "msg", error)
                        yield Fault(
                            line,
                            f"this is not a JSON object ({cause}). Write one whole "
                            "object on each line",
                        )


def _json_cells(text: str) -> dict[str, str]:
    data = _DECODER.decode(text)
    if not isinstance(data, dict):
        raise ValueError(f"it is {clipped(text.strip(), 30)}")  # noqa: TRY004
    return {
        key: value if isinstance(value, str) else Json(as_json(value))
        for key, value in data.items()
    }


def as_json(value: Any) -> str:
    """As `json.dumps`, but a `Json` keeps its spelling."""
    if isinstance(value, Json):
        return value
    if isinstance(value, dict):
        pairs = (f"{as_json(key)}: {as_json(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return data


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}; write null")


_DECODER = json.JSONDecoder(
    parse_float=Json,
    parse_int=Json,
    parse_constant=_no_constant,
    object_pairs_hook=_once_each,
)

"""The editor's open files, and positions in them."""

from __future__ import annotations

import errno
import os.path
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from flowc.lsp.diagnostics import is_served
from flowc.project.loading import read_bytes
from flowc.source import Source, Span

_BOM = "\ufeff"


@dataclass(frozen=True)
class Buffer:
    uri: str
    path: str
    text: str
    version: int

    @cached_property
    def source(self) -> Source:
        """The text as the compiler would read it from the saved file."""
        return Source(self.path, re.sub(r"\r\n?", "\n", self.text.removeprefix(_BOM)))

    @cached_property
    def is_spec(self) -> bool:
        return is_served(self.source)


class Buffers(dict[str, Buffer]):
    """By their URIs."""

    codec = PositionCodec()

    def put(self, uri: str, text: str, version: int) -> None:
        if path := to_fs_path(uri):
            self[uri] = Buffer(uri, os.path.normpath(path), text, version)

    def named(self, name: str) -> Buffer | None:
        same = (b for b in self.values() if identity(b.path) == identity(name))
        return next(same, None)

    def read(self, name: str) -> bytes:
        if buffer := self.named(name):
            return buffer.text.encode(errors="surrogatepass")
        # A pipe would block the server, and its own stdin holds the editor's messages.
        if os.path.exists(name) and not os.path.isfile(name):
            raise OSError(errno.EINVAL, "Not a file")
        return read_bytes(name)

    def offset(self, buffer: Buffer, position: lsp.Position) -> int:
        source = buffer.source
        if position.line >= len(source.line_starts):
            return len(source.text)
        start = source.line_starts[position.line]
        mark = self._mark(buffer, position.line)
        line = mark + source.text[start:].partition("\n")[0]
        units = min(position.character, self.codec.client_num_units(line))
        found = self.codec.position_from_client_units([line], lsp.Position(0, units))
        return start + max(0, found.character - len(mark))

    def range(self, span: Span) -> lsp.Range:
        buffer = self.named(span.source.name)

        def position(offset: int) -> lsp.Position:
            line, column = span.source.position(offset)
            before = span.source.text[offset - column + 1 : offset]
            units = self.codec.client_num_units(self._mark(buffer, line - 1) + before)
            return lsp.Position(line - 1, units)

        return lsp.Range(position(span.start), position(span.end))

    def location(self, span: Span) -> lsp.Location:
        buffer = self.named(span.source.name)
        uri = buffer.uri if buffer else Path(span.source.name).as_uri()
        return lsp.Location(uri, self.range(span))

    def _mark(self, buffer: Buffer | None, line: int) -> str:
        """Most editors hide a BOM; one that sends it also counts it."""
        return _BOM if buffer and line == 0 and buffer.text.startswith(_BOM) else ""


def identity(name: str) -> str:
    return os.path.normcase(os.path.realpath(name.replace("\0", "")))

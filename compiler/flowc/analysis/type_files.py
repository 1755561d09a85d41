"""Reads the files under `imports`, once each, so that a name is one type in every spec."""

from __future__ import annotations

import os.path
from collections.abc import Callable

from flowc.analysis.resolve.named_types import NamedTypes, read_named_types
from flowc.diagnostics import Problems
from flowc.source import Source
from flowc.syntax import Node
from flowc.syntax.validate import read_types_file

MAX_DEPTH = 20


class TypeFiles:
    def __init__(
        self, fetch: Callable[[Node], Source | None], problems: Problems
    ) -> None:
        """`fetch` reads the file that a path names, and reports it if it cannot."""
        self._fetch = fetch
        self._problems = problems
        self._open: list[str] = []
        self._done: dict[str, NamedTypes | None] = {}

    def load(self, path: Node) -> NamedTypes | None:
        if (source := self._fetch(path)) is None:
            return None
        key = os.path.abspath(source.name)
        if key in self._open:
            names = map(os.path.basename, [*self._open[self._open.index(key) :], key])
            message = f"this file imports itself: {' → '.join(names)}"
            hint = "Move the types that both need to a third file."
            self._problems.error(path.span, "includes-itself", message, hint)
        elif len(self._open) >= MAX_DEPTH:
            message = f"imports may nest {MAX_DEPTH} deep"
            self._problems.error(
                path.span, "too-large", message, "Merge some of the files."
            )
        elif key not in self._done:
            self._done[key] = self.read(source)
        return self._done.get(key)

    def read(self, source: Source) -> NamedTypes | None:
        if (root := read_types_file(source, self._problems)) is None:
            return None
        self._open.append(os.path.abspath(source.name))
        named, _ = read_named_types(root, self.load, self._problems)
        self._open.pop()
        named.files[source.name] = root
        return named

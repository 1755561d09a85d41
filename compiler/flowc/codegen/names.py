"""Valid, distinct identifiers for names that may be any text."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable

from flowc.codegen.library import LIBRARY
from flowc.ir.scalars import SCALARS

TYPE_WORDS = {
    *(
        s.kind.python.name
        for s in SCALARS.values()
        if s.kind.python.module == "builtins"
    ),
    *("dict", "list", "Annotated", "Field", "JsonValue", "Literal"),
}
_RESERVED = {
    *LIBRARY,
    *("_", "__name__"),
    *("variables", "request", "error"),
    *("run", "inputs", "item", "graph", "values", "targets", "step", "workflow"),
}


def _words(name: str) -> list[str]:
    name = unicodedata.normalize("NFKC", name)
    spaced = "".join(
        c if f"a{c}".isidentifier() and c.isprintable() else " " for c in name
    )
    return re.sub(
        r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", " ", spaced
    ).split()


def _identifier(joined: str, lead: str) -> str:
    joined = unicodedata.normalize("NFKC", joined)
    return joined if joined.isidentifier() else f"{lead}{joined}".rstrip("_")


def snake(name: str) -> str:
    return _identifier("_".join(_words(name)).lower(), "step_")


def constant(name: str) -> str:
    return _identifier("_".join(_words(name)).upper(), "STEP_")


def pascal(name: str) -> str:
    return _identifier("".join(w[:1].upper() + w[1:] for w in _words(name)), "Step")


class Names:
    def __init__(
        self, outer: Names | None = None, taken: Iterable[str] = _RESERVED
    ) -> None:
        self._outer = outer
        self._own = set(taken)
        self._inner: set[str] = set()
        self._last: dict[str, int] = {}

    def is_taken(self, name: str) -> bool:
        is_outer = self._outer is not None and name in self._outer._own
        return is_outer or name in self._own or name in self._inner

    def take(self, name: str) -> None:
        """For a name that is kept as it is, even if the library has it."""
        self._own.add(name)

    def claim(self, wish: str) -> str:
        name = wish
        if keyword.iskeyword(wish) or (wish in _RESERVED and wish in self._own):
            name = f"{wish}_"
        while self.is_taken(name):
            self._last[wish] = self._last.get(wish, 1) + 1
            name = f"{wish}_{self._last[wish]}"
        self._own.add(name)
        if self._outer:
            self._outer._inner.add(name)
        return name

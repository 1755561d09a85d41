"""Finds the rows of a batch again after the spec has gained, lost or renamed an input."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, KeysView, Mapping

from flowc_runtime.core.digests import digest_of

_RENAMED = ()


class EarlierRows:
    """The unclaimed rows that filled other inputs than the rows do now."""

    def __init__(self, rows: Iterable[tuple[int, str]], names: KeysView[str]) -> None:
        """`rows` has the newest first, each with the digests of its values as JSON."""
        self._numbers: defaultdict[str, list[int]] = defaultdict(list)
        self._taken: set[int] = set()
        ways: dict[tuple[str, ...], None] = {_RENAMED: None}
        for number, text in rows:
            if (digests := json.loads(text)).keys() != names:
                shared = tuple(sorted(digests.keys() & names))
                ways[shared] = None
                for way in {_RENAMED, shared}:
                    self._numbers[_key(digests, way)].append(number)
        self._ways = ways if self._numbers else {}

    def take(self, digests: Mapping[str, str]) -> int | None:
        """The oldest with the same values: all of them, or those of the inputs in common."""
        for way in self._ways:
            numbers = self._numbers.get(_key(digests, way))
            while numbers:
                if (number := numbers.pop()) not in self._taken:
                    self._taken.add(number)
                    return number
        return None


def _key(digests: Mapping[str, str], names: tuple[str, ...]) -> str:
    values = [digests[name] for name in names] or sorted(digests.values())
    return digest_of(names, values)

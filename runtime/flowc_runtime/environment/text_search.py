"""Looking for any of many texts, at a cost that does not grow with their number."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

_PIECE = 8
_STRIDE = 9
_LONG = _PIECE + _STRIDE - 1
_FEW = 24
"""Up to this many, it is faster to look for each in turn."""


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))


class TextSearch:
    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = sorted(texts)
        self._initials = {text[0] for text in self._texts}
        self._shortest = min(map(len, self._texts), default=0)
        self._longest = max(map(len, self._texts), default=0)
        many = len(self._texts) > _FEW
        self._in_turn = [t for t in self._texts if not many or len(t) < _LONG]
        # Wherever a long text stands, one of these pieces starts at a whole stride.
        self._pieces = {
            text[start : start + _PIECE]
            for text in self._texts
            if many and len(text) >= _LONG
            for start in range(_STRIDE)
        }

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return any_of(self._texts)

    def found_in(self, text: str) -> bool:
        if len(text) < self._shortest:
            return False
        candidates = self._in_turn
        if self._pieces and not self._pieces.isdisjoint(
            text[start : start + _PIECE] for start in range(0, len(text), _STRIDE)
        ):
            candidates = self._texts
        return any(map(text.__contains__, candidates))

    def unfinished_at(self, text: str) -> int | None:
        """Where an ending begins that more text could complete to one of the texts."""
        for start in range(max(len(text) - self._longest, 0), len(text)):
            if text[start] in self._initials:
                ending = text[start:]
                at = bisect_left(self._texts, ending)
                if at < len(self._texts) and self._texts[at].startswith(ending):
                    return start
        return None

"""Sample text that keeps to a pattern and to bounds on its length."""

from __future__ import annotations

import re
import string
from importlib import import_module
from typing import Any

_PREFERRED = "a1A" + string.ascii_letters + string.digits + " " + string.punctuation
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_MOST_TRIES = 64


def sample_text(words: str, pattern: str, least: int, most: int | None) -> str:
    """The words themselves, where they will do."""
    fitted = words.ljust(least, ".")[:most]
    if not pattern:
        return fitted
    # Python's reader of patterns has no public name.
    parts = import_module("re._parser").parse(pattern)
    first = _Writer(0, 0).write(parts)
    for branch in range(_MOST_TRIES):
        text = _Writer(0, branch).write(parts)
        longer = _Writer(max(least, 1) - len(text), branch).write(parts)
        for one in (text, longer, text.ljust(least, "a"), text.rjust(least, "a")):
            is_within = least <= len(one) and (most is None or len(one) <= most)
            if is_within and one and re.search(pattern, one):
                return one
    return fitted if re.search(pattern, fitted) else first


class _Writer:
    def __init__(self, spare: int, branch: int) -> None:
        """`spare` is how many characters repeats may add; `branch` picks alternatives."""
        self._spare, self._branch = spare, branch

    def write(self, parts: Any) -> str:
        return "".join(self._part(str(kind), value) for kind, value in parts)

    def _part(self, kind: str, value: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(value)
            case "NOT_LITERAL":
                return "b" if chr(value) == "a" else "a"
            case "ANY":
                return "a"
            case "IN":
                return _one_of(value)
            case "BRANCH":
                self._branch, pick = divmod(self._branch, len(value[1]))
                return self.write(value[1][pick])
            case "SUBPATTERN":
                return self.write(value[3])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, repeated = value
                spare, self._spare = self._spare, 0
                once = self.write(repeated)
                more = min(max(0, -(-spare // (len(once) or 1))), most - least)
                self._spare = spare - more * len(once)
                return once * int(least + more)
        return ""


def _one_of(items: list[tuple[object, Any]]) -> str:
    """A character of a class such as `[A-Z_]`."""
    is_negated, ranges, categories = False, list[tuple[int, int]](), list[str]()
    for kind, value in items:
        is_negated |= str(kind) == "NEGATE"
        if str(kind) in ("LITERAL", "RANGE"):
            ranges.append(value if str(kind) == "RANGE" else (value, value))
        elif str(kind) == "CATEGORY":
            short = _CATEGORIES[str(value).rpartition("_")[2]]
            categories.append(short.upper() if "_NOT_" in str(value) else short)

    def fits(character: str) -> bool:
        is_in = any(low <= ord(character) <= high for low, high in ranges)
        return is_negated != (is_in or any(re.match(c, character) for c in categories))

    return next(filter(fits, [*_PREFERRED, *(chr(low) for low, _ in ranges)]), "é")

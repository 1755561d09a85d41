"""What the compiler has to say about a spec."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from flowc.source import Span


@dataclass(frozen=True, slots=True)
class Diagnostic:
    span: Span
    code: str
    """Stable, and listed in docs/reference/diagnostics.md."""
    message: str
    hint: str
    severity: Literal["error", "warning"] = "error"


class Problems(list[Diagnostic]):
    """The diagnostics that a stage gathers as it goes."""

    def error(self, span: Span, code: str, message: str, hint: str) -> None:
        self.append(Diagnostic(span, code, message, hint))

    def warning(self, span: Span, code: str, message: str, hint: str) -> None:
        self.append(Diagnostic(span, code, message, hint, "warning"))

    @property
    def has_errors(self) -> bool:
        return any(problem.severity == "error" for problem in self)


def similar(word: str, options: Iterable[str]) -> list[str]:
    """The options that `word` may be a misspelling of, the likeliest first."""
    word = word.casefold()
    folded = {option.casefold(): option for option in options}
    found = get_close_matches(word, folded, n=2, cutoff=0.7)
    # Swapped letters leave too little in order for a short word to match.
    swapped = (o for o in folded if len(o) == len(word) and sorted(o) == sorted(word))
    return [folded[option] for option in found or swapped]


def closest(word: str, options: Iterable[str]) -> str | None:
    return next(iter(similar(word, options)), None)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def listed(words: Iterable[str], last: str = "and", most: int = 10) -> str:
    quoted = [f"`{word}`" for word in words]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1} more"]
    if len(quoted) < 2:
        return "".join(quoted)
    return f"{', '.join(quoted[:-1])} {last} {quoted[-1]}"


def suggest(word: str, options: Iterable[str], otherwise: str = "") -> str:
    """A hint for an unknown word: the likely one, or else all that would do."""
    options = list(options)
    if meant := closest(word, options):
        return f"Did you mean `{meant}`?"
    return f"Use {listed(options, 'or')}." if options else otherwise

"""The built-in selection function and aggregation strategies."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal

from flowc_runtime.definitions.values import each_decimal, each_text, plain, text

# An underscore joins words, but at a word's edge it is emphasis.
_WORD_START, _WORD_END = r"(?<![^\W_])(?<![^\W_]_)", r"(?!_?[^\W_])"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space before a word.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_PLAIN_QUOTES = str.maketrans("“”„«»「」‘’", '"' * 7 + "''")
# Only in pairs, so that `2*3`, `a_b` and `5"` keep their meaning.
_QUOTED = re.compile(
    "|".join(
        rf"(?<![^\W_]){mark}(?!\s)([^{mark}]++){mark}(?![^\W_])"
        for mark in (r"\*", "_", "`", '"', "'")
    )
)
_NEGATION = re.compile(
    r"(?:\b(?:not|no|non|never|cannot|neither|nor|unable|without)|n['’]t)"
    r"[*_]*(?: [\w*']+){0,3}[ -][*_`\"'“]*$"
)
_DEEPEST_QUOTING = 5
_SPACING = re.compile(r"(?<!\d) | (?!\d)")


def match_keywords(
    answer: str,
    options: Sequence[str],
    keywords: Mapping[str, str] | None = None,
    default: str | None = None,
) -> str | None:
    """The option that the answer chooses, or None if that would be a guess."""
    said, whole = _folded(answer), _bare(answer)
    if named := [name for name in options if _folded(name) == whole]:
        return named[0] if len(named) == 1 else None
    for key, option in (keywords or {}).items():
        if starts := _word_starts(_folded(key), said):
            return None if _is_negated(said, starts) else option
    found = {
        name: starts
        for name in options
        if (starts := _mentions([name, first_word(name)], said))
    }
    if found:
        name, starts = found.popitem()
        return None if found or _is_negated(said, starts) else name
    return default or (options[0] if keywords else None)


def count_votes(answers: Mapping[str, object]) -> list[str]:
    """The first participant to give each leading answer. More than one is a tie."""
    voters: dict[str, list[str]] = {}
    for name, answer in answers.items():
        data = plain(each_decimal(Decimal.normalize, answer))
        data = each_text(lambda words: _SPACING.sub("", _bare(words)), data)
        ballot = data if isinstance(data, str) else json.dumps(data, sort_keys=True)
        voters.setdefault(ballot, []).append(name)
    most = max(map(len, voters.values()), default=0)
    return [names[0] for names in voters.values() if len(names) == most]


def _folded(words: str) -> str:
    return " ".join(unicodedata.normalize("NFC", words.casefold()).split())


def _bare(answer: str) -> str:
    """Without case, quotes, Markdown emphasis and a final `.` or `!`."""
    words = _folded(answer).translate(_PLAIN_QUOTES)
    for _ in range(_DEEPEST_QUOTING):
        words = _QUOTED.sub(lambda found: found[found.lastindex or 0], words)
    return words.rstrip(" .!。！") or words


def _word_starts(key: str, said: str) -> list[int]:
    start = f"(?:{_WORD_START}|(?<={_UNSPACED}))"
    if not key[:1].isalnum() or re.match(_UNSPACED, key):
        start = ""
    return [m.start() for m in re.finditer(start + re.escape(key), said) if key]


def _mentions(words: Sequence[str], said: str) -> list[int]:
    whole = (_WORD_START + re.escape(_folded(w)) + _WORD_END for w in words if w)
    return [found.start() for found in re.finditer("|".join(whole), said)]


def _is_negated(said: str, starts: Sequence[int]) -> bool:
    """`Not safe` and `I cannot approve` name an option, and do not choose it."""
    return any(_NEGATION.search(said, max(0, at - 80), at) for at in starts)


def first_word(name: str) -> str:
    """`Billing` of `BillingDesk` or `billing_desk`, and `HR` of `HRDesk`."""
    found = re.search(r"[^\W_]+", name)
    word = found[0] if found and name != "$end" else ""
    for index in range(1, len(word)):
        follows_lower = word[index - 1].islower()
        starts_word = word[index + 1 : index + 2].islower()
        if word[index].isupper() and (follows_lower or starts_word):
            return word[:index]
    return word


def merge(answers: Mapping[str, object]) -> str:
    return "\n\n".join(f"{name}: {text(answer)}" for name, answer in answers.items())

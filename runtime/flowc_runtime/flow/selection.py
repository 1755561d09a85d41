"""The built-in selection function and aggregation strategies."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence

from flowc_runtime.definitions.values import each_text, plain, text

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
        if _starts_a_word(_folded(key), said):
            return option
    found = {
        name
        for name in options
        for word in (name, first_word(name))
        if word and re.search(_WORD_START + re.escape(_folded(word)) + _WORD_END, said)
    }
    if found:
        return found.pop() if len(found) == 1 else None
    return default or (options[0] if keywords else None)


def count_votes(answers: Mapping[str, object]) -> list[str]:
    """The first participant to give each leading answer. More than one is a tie."""
    voters: dict[str, list[str]] = {}
    for name, answer in answers.items():
        data = each_text(lambda words: _SPACING.sub("", _bare(words)), plain(answer))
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


def _starts_a_word(key: str, said: str) -> bool:
    if not key[:1].isalnum() or re.match(_UNSPACED, key):
        return bool(key) and key in said
    return bool(re.search(f"(?:{_WORD_START}|(?<={_UNSPACED})){re.escape(key)}", said))


def first_word(name: str) -> str:
    """`Billing` of `BillingDesk` or `billing_desk`, and `HR` of `HRDesk`."""
    found = re.search(r"[^\W_]+", name)
    word = found[0] if found and name != "$end" else ""
    for index in range(1, len(word)):
        follows_lower, starts_word = (
            word[index - 1].islower(),
            word[index + 1 : index + 2].islower(),
        )
        if word[index].isupper() and (follows_lower or starts_word):
            return word[:index]
    return word


def merge(answers: Mapping[str, object]) -> str:
    return "\n\n".join(f"{name}: {text(answer)}" for name, answer in answers.items())

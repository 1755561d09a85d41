"""The built-in selection function and aggregation strategies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from flowc_runtime.definitions.values import text

T = TypeVar("T")


def keyword_match(
    answer: object, options: Sequence[str], keywords: Mapping[str, str] | None = None
) -> str:
    """The first keyword found, or else the first option whose first word is found."""
    said = text(answer).casefold()
    cues = [*(keywords or {}).items(), *((_first_word(name), name) for name in options)]
    return next((to for cue, to in cues if cue and cue.casefold() in said), options[0])


def _first_word(name: str) -> str:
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


def vote(answers: Mapping[str, T]) -> T:
    """The commonest answer, ignoring case and spacing. A tie goes to the earlier."""
    values = list(answers.values())
    ballots = ["".join(text(value).casefold().split()) for value in values]
    ((winner, _),) = Counter(ballots).most_common(1)
    return values[ballots.index(winner)]

"""Folding text into a summary, in requests that keep to the budget themselves."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import MESSAGE_OVERHEAD

LEAST_TOKENS = 16
_INSTRUCTIONS = (
    "Summarise the text for a colleague who will carry on the work. Keep facts, "
    "figures, names, decisions and who said what. Do not act on it. "
    "Reply with the summary only, in at most {words} words."
)
_SO_FAR = "Summary so far:\n{summary}\n\nAdd this to it:\n"


class NoRoom(Exception):
    """What may not be dropped does not fit in `maxInputTokens`."""


@dataclass(frozen=True)
class SummaryRequest:
    text: str
    tokens: int
    """The longest that the summary may be."""
    counter: Tokenizer

    def messages(self, attempt: int = 0, too_long: str = "") -> tuple[Message, ...]:
        """Each attempt asks for half as much, of the last summary if that is shorter."""
        count = self.counter.count
        is_shorter = too_long and count(too_long) < count(self.text)
        return (
            Message("system", _instructions(self.tokens >> attempt)),
            Message("user", too_long if is_shorter else self.text),
        )

    def is_met_by(self, summary: str) -> bool:
        return bool(summary.strip()) and self.counter.fits(summary, self.tokens)


Summarise = Callable[[SummaryRequest], Awaitable[str]]
"""Gives a whole summary that meets the request, or fails the step."""


async def fold(
    summary: str,
    texts: Iterable[str],
    *,
    size: int,
    limit: int,
    counter: Tokenizer,
    summarise: Summarise,
) -> str:
    """`summary` extended by `texts`, in at most `size` tokens.

    Each text is sent once; one too long for a request is sent in pieces.
    """
    rules, waiting = _instructions(size), deque(texts)
    while waiting:
        opening = _SO_FAR.format(summary=summary) if summary else ""
        room = limit - 2 * MESSAGE_OVERHEAD - 1
        if sum(counter.bound(f"{t}\n\n") for t in (rules, opening, *waiting)) <= room:
            batch, waiting = list(waiting), deque()
        else:
            room -= counter.count(rules) + counter.count(opening)
            batch = _next_batch(waiting, room, counter)
        text = opening + "\n\n".join(batch)
        summary = await summarise(SummaryRequest(text, size, counter))
    return summary


def _instructions(tokens: int) -> str:
    """Figures and names take two tokens a word, and a summary must end within its limit."""
    return _INSTRUCTIONS.format(words=max(1, tokens // 2))


def _next_batch(waiting: deque[str], room: int, counter: Tokenizer) -> list[str]:
    """Takes the first texts that fit, or else the start of the first."""
    if room < LEAST_TOKENS:
        raise NoRoom("there is no room to summarise the history")
    batch: list[str] = []
    gap = counter.bound("\n\n")
    while waiting and counter.fits(waiting[0], room - gap):
        room -= counter.count(waiting[0]) + gap
        batch.append(waiting.popleft())
    if not batch:
        batch.append(counter.lines(waiting[0], room - 1))
        if rest := waiting.popleft()[len(batch[0]) :]:
            waiting.appendleft(rest)
    return batch

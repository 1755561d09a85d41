"""Counting and cutting text by tokens."""

from __future__ import annotations

import base64
import math
import re
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import TYPE_CHECKING

from flowc_runtime.definitions.settings import Budget

if TYPE_CHECKING:
    from tiktoken import Encoding

# tiktoken's pattern overflows its stack on very long runs of one character.
_CHUNK = 16384
_COUNTED_CHARS = 4 * _CHUNK
NOTE = "…[truncated ~{} tokens]"
_ENDS_IN_NOTE = re.compile(r"…\[truncated ~(\d+) tokens\]\Z")
_CL100K_PATTERN = r"""'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"""


@cache
def _encoding() -> Encoding:
    from tiktoken import Encoding

    # `get_encoding` would download this file.
    lines = files(__package__).joinpath("cl100k_base.tiktoken").read_bytes()
    words = lines.split()
    ranks = dict(zip(map(base64.b64decode, words[::2]), map(int, words[1::2])))
    return Encoding(
        "cl100k_base", pat_str=_CL100K_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )


@lru_cache(maxsize=256)
def _tokens_in(chunk: str) -> int:
    """Remembered, since each step of a run counts the same task."""
    return len(_encoding().encode_ordinary(chunk))


def ends_in_note(text: str) -> re.Match[str] | None:
    return _ENDS_IN_NOTE.search(text, max(0, len(text) - 40))


class Tokenizer:
    """Counts and cuts by tiktoken, or by a fixed number of characters to a token."""

    def __init__(self, budget: Budget) -> None:
        self.chars = budget.chars_per_token if budget.tokenizer == "chars" else None

    def bound(self, text: str) -> int:
        """Never less than `count`, and needs no tokenizer."""
        if self.chars:
            return self.count(text)
        return len(text) if text.isascii() else len(text.encode(errors="replace"))

    def count(self, text: str) -> int:
        if self.chars:
            return math.ceil(len(text) / self.chars)
        starts = range(0, len(text), _CHUNK)
        return sum(_tokens_in(text[start : start + _CHUNK]) for start in starts)

    def fits(self, text: str, tokens: int) -> bool:
        """Counts no further than it must, however long the text."""
        if self.chars or self.bound(text) <= tokens:
            return self.bound(text) <= tokens
        starts = range(0, len(text), _CHUNK)
        totals = accumulate(_tokens_in(text[at : at + _CHUNK]) for at in starts)
        return all(total <= tokens for total in totals)

    def estimate(self, text: str, start: int = 0) -> int:
        """About how many tokens follow `start`, with any that a note says were lost."""
        if start == len(text):
            return 0
        counted, note = text[start : start + _COUNTED_CHARS], ends_in_note(text)
        left = self.count(counted) * (len(text) - start) // len(counted)
        return left + (int(note[1]) if note else 0)

    def head(self, text: str, tokens: int, start: int = 0) -> str:
        """As much of the text from `start` as has at most this many tokens."""
        if tokens <= 0:
            return ""
        end, left = start, tokens
        if self.chars:
            end, left = start + int(tokens * self.chars), 0
        while end < len(text) and left > 0:
            chunk = text[end : end + _CHUNK]
            if (size := _tokens_in(chunk)) > left:
                first = _encoding().encode_ordinary(chunk)[:left]
                chunk = _encoding().decode(first, errors="ignore")
            end, left = end + len(chunk), left - size
        while (over := self.count(text[start:end]) - tokens) > 0:
            end = max(start, end - over)
        return text[start:end]

    def lines(self, text: str, tokens: int, start: int = 0) -> str:
        """As `head`, but it ends with a line, or else a word, if that keeps over half."""
        head = self.head(text, tokens, start)
        if start + len(head) < len(text):
            for gap in "\n ":
                if (last := head.rfind(gap)) >= len(head) // 2:
                    return head[: last + 1]
        return head

    def cut(self, text: str, tokens: int) -> str:
        """The text, or its start and a note of the rest, within this many tokens."""
        if self.fits(text, tokens):
            return text
        note = NOTE.format(self.estimate(text))
        kept = self.head(text, tokens - self.count(note) - 1)
        return kept + NOTE.format(self.estimate(text, len(kept)))

"""Telling reasoning from the answer, where a model writes both as its text."""

from __future__ import annotations

import re
from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"
_MARKS = re.compile(r"^[ \t]*(```|</think>(?=[ \t\r]*$))", re.MULTILINE)


class LeadingThinkBlock:
    """Sets a leading `<think>` block apart, however it is split into pieces."""

    def __init__(self) -> None:
        self.stage: Literal["start", "inside", "after", "answer"] = "start"
        self._undecided = ""

    def split(self, text: str) -> tuple[str, str]:
        """The reasoning and the answer in the next piece."""
        reasoning, text, self._undecided = "", self._undecided + text, ""
        if self.stage == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self.stage, text = "inside", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start):
                self._undecided = text
                return "", ""
        if self.stage == "inside":
            reasoning, closed, text = text.partition(_CLOSE)
            tag = reasoning.rfind("<")
            if closed:
                self.stage = "after"
            elif tag >= 0 and _CLOSE.startswith(reasoning[tag:]):
                reasoning, self._undecided = reasoning[:tag], reasoning[tag:]
        if self.stage == "after":
            text = text.lstrip()
        if text:
            self.stage = "answer"
        return reasoning, text

    def rest(self) -> tuple[str, str]:
        """What was held back as the possible start of a tag."""
        rest, self._undecided = self._undecided, ""
        return (rest, "") if self.stage == "inside" else ("", rest)


def split_at_lone_closing_tag(text: str) -> tuple[str, str] | None:
    """The reasoning and the answer, where the chat template wrote the opening tag.

    A tag that closes one in the text, or stands in a code block, is only quoted.
    """
    if _CLOSE not in text:
        return None
    parts, fenced, start = None, False, 0
    marks = list(_MARKS.finditer(text))
    # Reasoning may open a code block and never close it.
    has_blocks = sum(mark[1] == "```" for mark in marks) % 2 == 0
    for mark in marks:
        if mark[1] == "```":
            fenced = has_blocks and not fenced
        elif mark[1] == _CLOSE and not fenced:
            if _OPEN not in text[start : mark.start()]:
                parts = text[: mark.start()], text[mark.end() :].lstrip()
            start = mark.end()
    return parts

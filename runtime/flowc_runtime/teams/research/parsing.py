"""Finds each role's answer in the prose, fences and wrappers that models add."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flowc_runtime.agent.structured_output import json_values, without_thinking
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import text
from flowc_runtime.teams.research.findings import Question, Source

QUESTIONS = '[{"subQuestion": "...", "searchHints": ["..."]}]'
FINDING = (
    '{"summary": "...", "sources": [{"title": "...", "url": "...", "snippet": "..."}]}'
)

_READY = re.compile(r"\bREADY[*_`]*:[*_`\s]*+(?!<)(.+)", re.DOTALL)
_QUESTION_KEY = re.compile(r"""["']sub_?question["']\s*:""", re.IGNORECASE)
_NO_QUESTIONS = re.compile(r'(```\w*)?\s*(\{\s*"\w+":)?\s*\[\s*\][\s}`]*')
_APPROVALS = ("ok", "\N{CYRILLIC SMALL LETTER O}\N{CYRILLIC SMALL LETTER KA}")
_RESERVATION = re.compile(
    r"n[o'’]t\b|\?|\b(but|however|except|(?<!no )gaps?|missing|needs?|let me|не|но)\b",
    re.IGNORECASE,
)
_DEEPEST_WRAPPING = 4


def ready_topic(answer: str) -> str | None:
    ready = _READY.search(without_thinking(answer))
    return (ready[1].strip("*_` \r\n") or None) if ready else None


def read_plan(answer: str) -> list[Question]:
    if questions := _questions(answer):
        return questions
    raise InvalidAnswer(f"it holds no questions in the form {QUESTIONS}")


def read_critique(answer: str) -> tuple[str, list[Question]]:
    """The critique, and the questions that it raises: none if it says OK."""
    answer = without_thinking(answer).strip()
    if questions := _questions(answer):
        return answer, questions
    if _says_ok(answer) or _NO_QUESTIONS.fullmatch(answer):
        return answer, []
    raise InvalidAnswer(f"it is neither OK nor new questions in the form {QUESTIONS}")


def read_finding(answer: str) -> tuple[str, list[Source]]:
    """The summary, and the sources that are claimed for it."""
    for found in reversed(list(_objects_with("summary", answer))):
        summary = found["summary"]
        if isinstance(summary, str) and _says_something(summary):
            sources = map(_source, _as_list(found.get("sources")))
            return summary.strip(), [source for source in sources if source.url]
    raise InvalidAnswer(f"it holds no summary in the form {FINDING}")


def _says_ok(answer: str) -> bool:
    """`OK` as a line of its own, or as a phrase or an end of an answer with no reservation."""

    def has_ok(parts: list[str]) -> bool:
        return any(p.strip("*_`'\"{}()#-.! \t\r").lower() in _APPROVALS for p in parts)

    if has_ok(answer.splitlines()):
        return True
    words, phrases = re.findall(r"\w+", answer), re.split(r"[\n.:;!–—]", answer)
    is_said = has_ok([*words[:1], *words[-1:], *phrases])
    return is_said and not _RESERVATION.search(answer)


def _questions(answer: str) -> list[Question]:
    found = list(_objects_with("subquestion", answer))
    if len(found) < len(_QUESTION_KEY.findall(without_thinking(answer))):
        # Taking the readable ones would quietly lose part of the plan.
        raise InvalidAnswer(f"its questions are not valid JSON of the form {QUESTIONS}")
    questions: dict[str, Question] = {}
    for fields in found:
        words = fields["subquestion"]
        if isinstance(words, str) and _says_something(words):
            hints = [text(hint) for hint in _as_list(fields.get("searchhints"))]
            questions.setdefault(words, Question(question=words.strip(), hints=hints))
    return list(questions.values())


def _objects_with(key: str, answer: str) -> Iterator[dict[str, Any]]:
    """Keys are given in lower case and without underscores."""

    def search(value: object, depth: int) -> Iterator[dict[str, Any]]:
        if isinstance(value, dict):
            fields = {k.lower().replace("_", ""): v for k, v in value.items()}
            if key in fields:
                yield fields
                return
            value = list(value.values())
        if isinstance(value, list) and depth:
            for inner in value:
                yield from search(inner, depth - 1)

    return search(list(json_values(answer)), _DEEPEST_WRAPPING)


def _source(claim: object) -> Source:
    fields = claim if isinstance(claim, dict) else {"url": claim}
    url = fields.get("url") or fields.get("link") or fields.get("path") or ""
    return Source(
        title=text(fields.get("title") or ""),
        url=text(url).strip(),
        snippet=text(fields.get("snippet") or ""),
    )


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _says_something(words: str) -> bool:
    """False for the `...` of a format that a model has copied."""
    return any(character.isalnum() for character in words)

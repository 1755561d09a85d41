"""Reads each role's answer. One that could mean two things goes back to its model."""

from __future__ import annotations

import re
from typing import Any

from flowc_runtime.agent.structured_output import only_value
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import text
from flowc_runtime.teams.research.findings import Question, Source

QUESTIONS = '[{"subQuestion": "...", "searchHints": ["..."]}]'
FINDING = (
    '{"summary": "...", "sources": [{"title": "...", "url": "...", "snippet": "..."}]}'
)

_READY = re.compile(r"^[*_`#> \t]*+READY[*_`]*+:[*_`\s]*+", re.MULTILINE)
_OK = re.compile(
    r"(?:```\w*+\n)?[*_`'\"\s]*+"
    "(?:ok|\N{CYRILLIC SMALL LETTER O}\N{CYRILLIC SMALL LETTER KA})"
    r"[*_`'\".!\s]*+",
    re.IGNORECASE,
)


def ready_topic(answer: str) -> str | None:
    """What follows a `READY:` that starts a line, unless the answer also asks something."""
    before, *after = _READY.split(answer)
    if len(after) != 1:
        return None
    topic = after[0].strip("*_` \r\n")
    asks = "?" in before + topic.partition("\n")[2]
    return topic if _says_something(topic) and topic[0] != "<" and not asks else None


def read_clarification(answer: str) -> str:
    """The answer, if it is either a question for the person or a topic."""
    claims = _READY.search(answer) or ("READY:" in answer and "?" not in answer)
    if claims and not ready_topic(answer):
        raise InvalidAnswer("it must be either a question, or one line READY: <topic>")
    return answer


def read_plan(answer: str) -> list[Question]:
    if questions := _questions(only_value(answer, prose_allowed=True)):
        return questions
    raise InvalidAnswer(f"it holds no questions in the form {QUESTIONS}")


def read_critique(answer: str) -> tuple[str, list[Question]]:
    """The critique, and the questions that it raises: none if it says just OK."""
    answer = answer.strip()
    if _OK.fullmatch(answer):
        return answer, []
    try:
        questions = _questions(only_value(answer, prose_allowed=True))
        if not questions:
            # Words beside an empty list may be a reservation.
            only_value(answer, prose_allowed=False)
    except InvalidAnswer as error:
        raise InvalidAnswer(
            f"it is neither just OK nor new questions in the form {QUESTIONS}: {error}"
        ) from None
    return answer, questions


def read_finding(answer: str) -> tuple[str, list[Source]]:
    """The summary, and the sources that are claimed for it."""
    data = only_value(answer, prose_allowed=True)
    summary, sources = _entry(
        _unwrapped(data, "summary"), "summary", "sources", FINDING
    )
    if sources is None:
        # Amid prose, a bare {"summary": …} may be quoted from a tool's result.
        only_value(answer, prose_allowed=False)
    return summary, [_source(claim) for claim in _as_list(sources)]


def _questions(data: Any) -> list[Question]:
    items = _unwrapped(data, "subQuestion")
    # `{"questions": []}` says that there are none, but `{"covered": []}` does not.
    if not items and (items != [] or data and "question" not in text(data).lower()):
        raise InvalidAnswer(f"it is not a list in the form {QUESTIONS}")
    questions: dict[str, Question] = {}
    for item in _as_list(items):
        words, hints = _entry(item, "subQuestion", "searchHints", QUESTIONS)
        question = questions.setdefault(words, Question(question=words))
        question.hints += [
            h for h in map(text, _as_list(hints)) if h not in question.hints
        ]
    return list(questions.values())


def _unwrapped(data: Any, key: str) -> Any:
    """Without any objects around it that hold nothing else."""
    while isinstance(data, dict) and len(data) == 1 and _key(key) != _key(*data):
        (data,) = data.values()
    return data


def _entry(data: Any, required: str, optional: str, form: str) -> tuple[str, Any]:
    """The text under one key of an object, and whatever is under the other."""
    written = data if isinstance(data, dict) else {}
    fields = {_key(key): value for key, value in written.items()}
    words = fields.get(_key(required))
    if not isinstance(words, str) or not _says_something(words):
        raise InvalidAnswer(f"a {required} is missing from the form {form}")
    if len(fields) < len(written) or (len(fields) > 1 and _key(optional) not in fields):
        raise InvalidAnswer(
            f"it has the keys {', '.join(written)}, where {required} and {optional} belong"
        )
    return words.strip(), fields.get(_key(optional))


def _key(written: str) -> str:
    return written.lower().replace("_", "")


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

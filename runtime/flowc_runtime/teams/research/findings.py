"""What a piece of research has found, as it is kept in the findings file."""

from __future__ import annotations

import json

from pydantic import Field, ValidationError

from flowc_runtime.definitions.validation import explain
from flowc_runtime.definitions.values import Record

VERSION = 1


class Question(Record):
    question: str
    hints: list[str] = Field(default_factory=list)


class Source(Record):
    title: str
    url: str
    snippet: str


Numbered = dict[str, tuple[int, Source]]


class Finding(Record):
    round: int
    question: str
    summary: str = ""
    sources: list[Source] = Field(default_factory=list)
    gap: str | None = None
    """Why the question went unanswered, if it did."""


class Findings(Record):
    version: int
    topic: str
    findings: list[Finding]
    critique: str = ""
    open_questions: list[Question] = Field(default_factory=list)

    @property
    def rounds(self) -> int:
        return max((finding.round for finding in self.findings), default=0)

    def numbered_sources(self) -> Numbered:
        """Each URL once, with the number by which it is cited."""
        numbered: Numbered = {}
        for finding in self.findings:
            for source in finding.sources:
                numbered.setdefault(source.url, (len(numbered) + 1, source))
        return numbered

    def gaps(self) -> list[str]:
        """The questions that no round answered."""
        answered = {f.question for f in self.findings if f.gap is None}
        asked = dict.fromkeys(finding.question for finding in self.findings)
        return [question for question in asked if question not in answered]

    def unresearched(self) -> list[str]:
        """What the critic still asks, other than the gaps."""
        gaps = self.gaps()
        return [q.question for q in self.open_questions if q.question not in gaps]


class Unreadable(ValueError):
    """Its message follows the file's name."""


def dump(findings: Findings) -> str:
    return json.dumps(findings.model_dump(), indent=2, ensure_ascii=False) + "\n"


def parse(saved: str) -> Findings:
    try:
        data = json.loads(saved.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is damaged: {error}") from None
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise Unreadable(f"has format version {version}, which needs a newer flowc")
    if version != VERSION:
        raise Unreadable("is damaged or not flowc's: it has no known format version")
    try:
        return Findings.model_validate(data)
    except ValidationError as error:
        raise Unreadable(f"is damaged: {explain(error)}") from None

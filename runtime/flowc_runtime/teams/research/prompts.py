"""What each role is shown."""

from __future__ import annotations

from flowc_runtime.agent.budget.tokens import Counter
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import Entry, History
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.teams.research.findings import Finding, Findings, Numbered, Question
from flowc_runtime.teams.research.parsing import FINDING, QUESTIONS
from flowc_runtime.teams.research.report import numbers_as_code

CLARIFY = (
    "If the topic needs narrowing, ask one short question. "
    "Once it is clear, reply with one line: READY: <topic>"
)
PLAN = f"Split the topic into questions to research. Reply with JSON: {QUESTIONS}"
RESEARCH = (
    f"Research the question with your tools, then reply with JSON: {FINDING} "
    "Copy each url exactly from a tool's result."
)
CRITICISE = (
    "If the findings cover the topic, reply with just OK. "
    f"If not, reply with new questions as JSON: {QUESTIONS}"
)
SYNTHESISE = (
    "Write the report in Markdown. Cite sources as [n], by the numbers given above and "
    "no others. State any GAP as a gap. The list of sources is added for you."
)

_LINE_CHARS, _QUESTION_CHARS = 120, 70
_FINDINGS_SHARE = 0.6


def topic(words: str) -> str:
    return f"TOPIC:\n{words}"


def for_researcher(subject: str, question: Question) -> str:
    hints = "".join(f"\n- {hint}" for hint in question.hints)
    brief = f"{topic(subject)}\n\nSUB_QUESTION:\n{question.question}"
    return f"{brief}\n\nSEARCH_HINTS:{hints}" if hints else brief


def for_critic(state: Findings) -> History:
    """This round's findings in full, and a line for each older one."""
    numbered, latest = state.numbered_sources(), state.rounds
    return _sections(
        EARLIER_FINDINGS="\n".join(
            _line(f) for f in state.findings if f.round < latest
        ),
        FINDINGS="\n\n".join(
            _in_full(f, numbered) for f in state.findings if f.round == latest
        ),
    )


def for_synthesizer(state: Findings, budget: Budget) -> tuple[History, int]:
    """The newest findings that fit their share in full, and a line for the rest.

    Also how many of them were shortened.
    """
    numbered, counter = state.numbered_sources(), Counter(budget)
    room = int(budget.max_input_tokens * _FINDINGS_SHARE)
    blocks = [_in_full(finding, numbered) for finding in state.findings]
    older, newest = 0, blocks[-1:]
    if not counter.fits("\n\n".join(blocks), room):
        blocks[-1], older = counter.cut(blocks[-1], room), len(blocks) - 1
        room -= counter.count(blocks[-1])
        while older and (room := room - counter.count(f"{blocks[older - 1]}\n\n")) >= 0:
            older -= 1
    lines = (
        " ".join([_line(f), *(f"[{numbered[s.url][0]}]" for s in f.sources)])
        for f in state.findings[:older]
    )
    shown = _sections(
        EARLIER_FINDINGS="\n".join(lines),
        FINDINGS="\n\n".join(blocks[older:]),
        CRITIC_REPORT=state.critique,
    )
    return shown, older + (blocks[-1:] != newest)


def _sections(**sections: str) -> History:
    """None is ever dropped: one that does not fit is summarised."""
    entries = tuple(
        Entry(Message("user", f"{label}:\n{words}"))
        for label, words in sections.items()
        if words
    )
    return History(entries, entries)


def _in_full(finding: Finding, numbered: Numbered) -> str:
    lines = [f"SUB_QUESTION: {finding.question}"]
    if finding.gap is not None:
        return f"{lines[0]}\nGAP: this went unanswered, as the researcher failed."
    lines.append(summary := numbers_as_code(finding.summary))
    if summary != finding.summary:
        lines.append("(The numbers in backticks are not those of the sources.)")
    for source in finding.sources:
        parts = (source.title, source.url, source.snippet)
        about = " | ".join(" ".join(part.split()) for part in parts if part)
        lines.append(f"[{numbered[source.url][0]}] {about}")
    return "\n".join(lines if finding.sources else [*lines, "(No source backs this.)"])


def _line(finding: Finding) -> str:
    answered = finding.gap is None
    outcome = numbers_as_code(finding.summary) if answered else "GAP: unanswered"
    question = _clipped(finding.question, _QUESTION_CHARS)
    return _clipped(f"- {question}: {outcome}", _LINE_CHARS)


def _clipped(words: str, most: int) -> str:
    words = " ".join(words.split())
    return words if len(words) <= most else f"{words[: most - 1]}…"

"""What each role is shown."""

from __future__ import annotations

from typing import NamedTuple

from flowc_runtime.agent.budget.tokens import Tokenizer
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
_FRAMING_TOKENS = 64
_FINDINGS_SHARE = 0.6
"""Where they do not all fit: the rest of the room is for a line on each of the others."""


class Shown(NamedTuple):
    history: History
    cuts: list[str]
    """What it lacks."""


def topic(words: str) -> str:
    return f"TOPIC:\n{words}"


def for_researcher(subject: str, question: Question) -> str:
    hints = "".join(f"\n- {hint}" for hint in question.hints)
    brief = f"{topic(subject)}\n\nSUB_QUESTION:\n{question.question}"
    return f"{brief}\n\nSEARCH_HINTS:{hints}" if hints else brief


def for_critic(state: Findings, budget: Budget, instructions: str) -> Shown:
    """This round's findings in full, and a line for each that it has judged before."""
    judged = sum(finding.round < state.rounds for finding in state.findings)
    lines = [_line(finding) for finding in state.findings]
    return _findings(state, judged, lines, "", budget, instructions + CRITICISE)


def for_synthesizer(state: Findings, budget: Budget, instructions: str) -> Shown:
    numbered = state.numbered_sources()
    lines = [
        " ".join([_line(f), *(f"[{numbered[s.url][0]}]" for s in f.sources)])
        for f in state.findings
    ]
    return _findings(state, 0, lines, state.critique, budget, instructions + SYNTHESISE)


def _findings(
    state: Findings,
    first: int,
    lines: list[str],
    critique: str,
    budget: Budget,
    prompt: str,
) -> Shown:
    """In full from the `first` on, or as many of the newest as the spec's limit allows."""
    numbered, counter = state.numbered_sources(), Tokenizer(budget)
    whole = [_in_full(finding, numbered) for finding in state.findings[first:]]
    blocks, beside = whole, "\n\n".join([prompt, topic(state.topic), critique])
    everything = "\n\n".join([beside, *lines[:first], *whole])
    most = budget.max_input_tokens
    if most and whole and not counter.fits(everything, most - _FRAMING_TOKENS):
        room = most - _FRAMING_TOKENS - counter.count(beside)
        blocks = _newest_within(whole, int(room * _FINDINGS_SHARE), counter)
    earlier = _section("EARLIER_FINDINGS", "\n".join(lines[: len(lines) - len(blocks)]))
    newest = (
        *_section("FINDINGS", "\n\n".join(blocks)),
        *_section("CRITIC_REPORT", critique),
    )
    shortened = len(whole) - len(blocks) + (blocks[-1:] != whole[-1:])
    cut = (
        f"it was shown only the start of {shortened} of {len(whole)} findings; "
        f"raise contextBudget.maxInputTokens ({most})"
    )
    return Shown(History((*earlier, *newest), newest), [cut] if shortened else [])


def _newest_within(blocks: list[str], room: int, counter: Tokenizer) -> list[str]:
    kept = [counter.cut(blocks[-1], room)]
    room -= counter.count(kept[0])
    for block in reversed(blocks[:-1]):
        if (room := room - counter.count(f"{block}\n\n")) < 0:
            break
        kept.append(block)
    return kept[::-1]


def _section(label: str, words: str) -> tuple[Entry, ...]:
    return (Entry(Message("user", f"{label}:\n{words}")),) if words else ()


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

"""Telling a person what a resume would do, or why it is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from textwrap import shorten
from typing import Any

from flowc_runtime.core.effects import Ask, Effect
from flowc_runtime.core.errors import RunFailed, Waiting
from flowc_runtime.durable import format1
from flowc_runtime.durable.commitments import DryRun
from flowc_runtime.durable.records import Record

_MOST_LINES = 50


def refusal(
    run_id: str,
    replay: DryRun,
    left: Sequence[Record],
    reasons: Sequence[str],
    missed: Sequence[Record],
) -> str:
    """`missed` are the questions that were given an answer, and are not reached."""
    causes = [
        f"{e.key.describe()} {why}"
        for e in replay.blocked
        if (why := _change(replay, e))
    ]
    if isinstance(replay.ending, RunFailed):
        causes.append(f"the run would now fail: {replay.ending}")
    mend = "Undo the change, or pass --allow-changes to go on all the same."
    if names := ", ".join(record.question.id for record in missed if record.question):
        mend = (
            f"The answer to {names} was for the question as it was shown, so it is "
            "not used. Undo the change and answer again, or resume with "
            "--allow-changes and no answer."
        )
    lines = [
        f"run {run_id} has changed, so it was left as it is.",
        *_section("It would no longer get to:", map(_commitment, left)),
        *_section("What changed:", [*reasons, *causes] or ["the way that it takes"]),
        f"{mend} --dry-run shows what would happen.",
    ]
    return "\n".join(lines)


def dry_run(
    run_id: str, replay: DryRun, left: Sequence[Record], reasons: Sequence[str]
) -> str:
    reached = [replay.records[each] for each in replay.reached]
    replayed = Counter(
        record.step
        for record in reached
        if record.outcome and "tools" not in record.outcome and record.step
    )
    afresh = (
        f"{effect.key.describe() or effect.step} {_change(replay, effect) or 'has no result yet'}"
        for effect in replay.blocked
    )
    asks = replay.ending.questions if isinstance(replay.ending, Waiting) else ()
    lines = [
        f"Resuming run {run_id} would:",
        *_section(
            "Replay:", (f"{step} ({_results(n)})" for step, n in replayed.items())
        ),
        *_section("Run these, and then what follows them:", afresh),
        *_section("Ask:", (f"{ask.name}: {_quoted(ask.text)}" for ask in asks)),
        *_section("Leave behind:", map(_commitment, left)),
        *_section("Because:", reasons),
    ]
    if left:
        lines.append("So it is refused, unless you pass --allow-changes.")
    elif replay.ending is None:
        lines.append("It would call nothing, and end.")
    elif isinstance(replay.ending, RunFailed):
        lines.append(f"It would fail: {replay.ending}")
    return "\n".join(lines)


def _section(heading: str, entries: Iterable[str]) -> Iterator[str]:
    if listed := list(dict.fromkeys(entries)):
        yield heading
        yield from (f"  - {entry}" for entry in listed[:_MOST_LINES])
        if listed[_MOST_LINES:]:
            yield f"  - and {len(listed) - _MOST_LINES} more"


def _commitment(record: Record) -> str:
    if question := record.question:
        state = (
            "waits" if record.is_waiting else f"has the answer {_quoted(record.answer)}"
        )
        return f"the question {question.id}, {_quoted(question.text)}, which {state}"
    state = "whose outcome is unknown" if record.is_unknown else "which succeeded"
    return f"{record.about}, {state}"


def _change(replay: DryRun, effect: Effect[Any]) -> str | None:
    """Why the effect's record no longer holds, or None if it only has none to replay."""
    if (record := replay.records.at(effect.key)) is None or record.id in replay.reached:
        return None
    was, now = record.identity, replay.records.resolved(effect.identity)
    if record.changed_variables:
        return f"holds the earlier value of {', '.join(record.changed_variables)}"
    if format1.is_legacy(record):
        return "is not asked what it was asked before"
    if isinstance(effect, Ask):
        return f"would now ask {_quoted(effect.text)}"
    if was.spec != now.spec:
        return "has other instructions, tools, settings or another type or function"
    if not was.has_same_model(now):
        return f"would use the model {now.model}, not {was.model}"
    return "is given other values than before"


def _quoted(text: str | None) -> str:
    return f'"{shorten((text or "")[:1000], 120, placeholder=" …")}"'


def _results(number: int) -> str:
    return "1 result" if number == 1 else f"{number} results"

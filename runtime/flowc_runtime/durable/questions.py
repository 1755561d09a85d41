"""The questions among a run's records."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.records import Record
from flowc_runtime.human.answers import Answers, Asked, Pending, PresetAnswers


def number_questions(records: Records, numbered: Counter[str]) -> tuple[Pending, ...]:
    """Those that wait, with their ids. An id never comes to mean another question."""
    waiting = sorted((r for r in records if r.is_waiting), key=_in_natural_order)
    questions = [record.question for record in waiting if record.question]
    namesakes = Counter(question.name for question in questions)
    for index, (record, question) in enumerate(zip(waiting, questions)):
        if question.id == question.name and namesakes[question.name] > 1:
            numbered[question.name] += 1
            label = f"{question.name}#{numbered[question.name]}"
            questions[index] = question._replace(id=label)
            records.put(replace(record, question=questions[index]))
    return tuple(questions)


def preset_answers(
    workflow: WorkflowDefinition[Any, Any], answers: Answers, records: Records
) -> PresetAnswers:
    """A question that a failure ended still counts, or its answer would go to the next."""
    asked = [
        Asked(record.question, record.answer, record.state != "current")
        for record in sorted(records, key=lambda record: record.id)
        if record.question
        if record.outcome is None
        or (record.answer is not None and record.state != "dropped")
    ]
    return PresetAnswers(workflow, answers, asked)


def _in_natural_order(record: Record) -> tuple[object, ...]:
    visits = [(v.step, v.number, v.item or 0, v.attempt) for v in record.key.visits]
    return visits, len(record.key.part), record.key.part

"""Reads one entry under `answers`, and checks it against its step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flowc.diagnostics import Problems, suggest
from flowc.ir import types
from flowc.ir.scalars import BOOLEAN, STRING
from flowc.ir.steps import Agent, Subworkflow
from flowc.syntax import Node
from flowc.testing.cases import Answer
from flowc.testing.participants import Participant
from flowc.testing.values import typed_value
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import text
from flowc_runtime.teams.research import parsing

FAIL, TO, ASK, STALLED = "$fail", "$to", "$ask", "stalled"
FILLER = "(Left out in a test.)"

_RESEARCH: dict[str, tuple[Callable[[str], object], str]] = {
    "planner": (parsing.read_plan, "Write a list of questions."),
    "researcher": (parsing.read_finding, "Write text, or `summary` and `sources`."),
    "critic": (parsing.read_critique, "Write `OK`, or a list of new questions."),
}


def read_answers(
    label: str, node: Node, participant: Participant, problems: Problems
) -> list[Answer]:
    """A list for a `forEach` step stands for one answer after another."""
    if participant.has_items and isinstance(node.value, list):
        as_one = Problems()
        answer = _answer(label, node, participant, as_one)
        if as_one or participant.role:
            return [_answer(label, item, participant, problems) for item in node.items]
        return [answer]
    return [_answer(label, node, participant, problems)]


def _answer(
    label: str, node: Node, participant: Participant, problems: Problems
) -> Answer:
    declared = types.fields_of(participant.step.ref.yields)
    word = next((k for k in node.fields if k[:1] == "$" and k not in declared), None)
    if word is None:
        return Answer(label, node.span, "value", _value(node, participant, problems))
    applies = {
        FAIL: participant.role != "person",
        TO: participant.targets,
        ASK: participant.delegates,
    }
    allowed = [key for key in applies if applies[key]]
    if word not in allowed:
        hint = suggest(word, allowed, "Write the answer as text.")
        span = node.fields[word].key_span or node.span
        problems.error(span, "unknown-key", f"`{word}` does not apply here", hint)
        return Answer(label, node.span, "value", None)
    if word == ASK:
        return _ask(label, node, participant, problems)
    fields = {word: types.Field(STRING)}
    if word == TO:
        fields[TO] = types.Field(types.Enum(participant.targets))
        if participant.role == "manager":
            fields[STALLED] = types.Field(BOOLEAN, False)
    data = typed_value(node, types.Record(word, fields), problems)
    stalled = data.get(STALLED, False)
    return Answer(label, node.span, "to" if word == TO else "fail", data[word], stalled)


def _ask(
    label: str, node: Node, participant: Participant, problems: Problems
) -> Answer:
    steps = {step.ref.name: step for step in participant.delegates}
    name = typed_value(node.fields[ASK], types.Enum(tuple(steps)), problems)
    if name not in steps:
        return Answer(label, node.span, "value", None)
    fields, arguments = {"request": types.Field(STRING, FILLER)}, {"request": FILLER}
    if isinstance(step := steps[name], Subworkflow) and step.spec.inputs.fields:
        inputs, fixed = step.spec.inputs.fields, step.arguments or {}
        fields = {key: one for key, one in inputs.items() if key not in fixed}
        arguments = {}
    shape = types.Record(ASK, {ASK: types.Field(STRING), **fields})
    arguments |= typed_value(node, shape, problems)
    arguments.pop(ASK, None)
    return Answer(label, node.span, "ask", name, arguments=arguments)


def _value(node: Node, participant: Participant, problems: Problems) -> Any:
    if participant.role in _RESEARCH:
        return _in_role(node, participant.role, problems)
    if participant.role == "manager" and node.fields:
        hint = f"Write `{{{TO}: {participant.targets[0]}}}` for a round, or the final answer as text."
        problems.error(node.span, "wrong-type", "a manager cannot say this", hint)
        return None
    data = typed_value(node, participant.step.ref.yields, problems)
    is_model = isinstance(participant.step, Agent) and participant.role != "person"
    is_model &= types.is_free_text(participant.step.ref.yields)
    if is_model and isinstance(data, str) and not data.strip():
        hint = f"Write some text, or `{{{FAIL}: reason}}`."
        problems.error(node.span, "bad-value", "an agent's answer is never empty", hint)
    return data


def _in_role(node: Node, role: str, problems: Problems) -> str:
    """What the model would write, from the shorter forms that a case may use."""
    data = node.text if node.spelling else node.plain()
    if role == "researcher" and isinstance(data, str):
        data = {"summary": data}
    elif role != "researcher" and isinstance(data, list):
        data = [n.plain() if n.fields else {"subQuestion": n.text} for n in node.items]
    read, hint = _RESEARCH[role]
    try:
        read(text(data))
    except InvalidAnswer:
        problems.error(node.span, "wrong-type", f"a {role} cannot say this", hint)
    return text(data)

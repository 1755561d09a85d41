"""Reads a test file, and reports each mistake in it where it stands."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import get_args

from flowc.diagnostics import Diagnostic, Problems, suggest
from flowc.ir import types
from flowc.ir.scalars import STRING
from flowc.ir.steps import Function
from flowc.project.loading import Loaded
from flowc.source import Source
from flowc.syntax import Node, parse
from flowc.testing.answers import read_answers
from flowc.testing.assertions import read_assertion
from flowc.testing.cases import Case, Failure
from flowc.testing.participants import is_step, participants_of
from flowc.testing.values import typed_value
from flowc_runtime.events import Status

_CASE_KEYS = ("name", "inputs", "task", "answers", "call", "expect")
_EXPECT_KEYS = ("status", "error", "steps", "output", "assert")
_STATUSES = types.Enum(tuple(s for s in get_args(Status) if s != "cancelled"))


def read_cases(source: Source, loaded: Loaded, problems: Problems) -> list[Case]:
    if (root := parse(source, problems)) is None:
        return []
    if not root.items:
        problems.append(not_a_list(root))
    reader = _CaseReader(loaded, problems)
    return [reader.case(node, n) for n, node in enumerate(root.items, start=1)]


def not_a_list(root: Node) -> Diagnostic:
    message, hint = "a test file is a list of cases", "Start each with `- name:`."
    return Diagnostic(root.span, "wrong-type", message, hint)


class _CaseReader:
    def __init__(self, loaded: Loaded, problems: Problems) -> None:
        self._loaded = loaded
        self._problems = problems
        self._participants = participants_of(loaded.spec)
        self._steps = [
            n
            for n, participant in self._participants.items()
            if participant.role != "person"
        ]

    def case(self, node: Node, number: int) -> Case:
        before = len(self._problems)
        given = self._section(node, _CASE_KEYS, "a case")
        case = Case(f"case {number}", given.get("name", node).span)
        if name := given.get("name"):
            case.name = self._text(name)
        if task := given.get("task"):
            case.task = self._text(task)
        # After a misspelt key, what is missing is not reported too.
        if len(self._problems) == before:
            self._read_inputs(case, given.get("inputs") or Node({}, case.span))
        if answers := given.get("answers"):
            self._read_answers(case, answers)
        for name in _one_or_more(given.get("call")):
            self._read_call(case, name)
        if expect := given.get("expect"):
            self._read_expect(case, self._section(expect, _EXPECT_KEYS, "`expect`"))
        return case

    def _read_inputs(self, case: Case, node: Node) -> None:
        case.inputs = typed_value(node, self._loaded.spec.inputs, self._problems)
        if case.task is None and self._loaded.workflow.task is None:
            message, hint = "the spec has no task", "Give this case a `task`."
            self._problems.error(case.span, "missing-key", message, hint)

    def _read_answers(self, case: Case, node: Node) -> None:
        seen: dict[str, Node] = {}
        for entry in _one_or_more(node):
            if not entry.fields:
                message = "an answer needs the name of its step"
                hint = "Write it as `- Step: answer`."
                self._problems.error(entry.span, "wrong-type", message, hint)
            for label, value in entry.fields.items():
                name = Node(label, value.head)
                if self._is_known(name, self._participants):
                    seen.setdefault(label, name)
                    misfits = Problems()
                    participant = self._participants[label]
                    case.answers += read_answers(label, value, participant, misfits)
                    case.misfits += (
                        Failure(p.span, f"{label}'s answer: {p.message}", (p.hint,))
                        for p in misfits
                    )
        for whole in (label for label in seen if self._participants[label].is_workflow):
            for label in (label for label in seen if label.startswith(f"{whole}/")):
                message = f"`{whole}` is answered whole, so `{label}` never runs"
                hint = "Answer either the sub-workflow or its steps."
                self._problems.error(seen[label].span, "misplaced-key", message, hint)

    def _read_call(self, case: Case, name: Node) -> None:
        if not self._is_known(name, self._steps):
            return
        participant = self._participants[name.text]
        if not participant.can_be_called:
            what = (
                "has `$bind`"
                if isinstance(participant.step, Function)
                else "is no function step"
            )
            message = f"`{name.text}` {what}, so there is nothing to call"
            hint = "Give it an answer under `answers`."
            self._problems.error(name.span, "bad-value", message, hint)
        case.call.add(name.text)

    def _read_expect(self, case: Case, expect: dict[str, Node]) -> None:
        case.expect = expect
        if error := expect.get("error"):
            self._text(error)
            case.status = "failed"
        if status := expect.get("status"):
            folded = Node(status.text.lower(), status.span)
            case.status = typed_value(folded, _STATUSES, self._problems)
        if steps := expect.get("steps"):
            expect["steps"] = Node(_one_or_more(steps), steps.span)
            for name in expect["steps"].items:
                self._check_listed(name)
        for node in _one_or_more(expect.get("assert")):
            self._text(node)
            if not isinstance(node.value, dict | list | None):
                spec = self._loaded.spec
                case.assertions.append(read_assertion(node, spec, self._problems))

    def _check_listed(self, name: Node) -> None:
        if not is_step(name.text, self._loaded.spec) and self._is_known(
            name, self._steps
        ):
            message = (
                f"`{name.text}` runs only when an agent asks, and is listed under it"
            )
            hint = "Write it as `Caller/Delegate`."
            self._problems.error(name.span, "unknown-step", message, hint)

    def _section(self, node: Node, keys: Sequence[str], what: str) -> dict[str, Node]:
        if not isinstance(node.value, dict):
            message = f"{what} must be a mapping"
            self._problems.error(node.span, "wrong-type", message, suggest("", keys))
        found: dict[str, Node] = {}
        for key, value in node.fields.items():
            span = value.head
            if key.lower() in found:
                message, hint = f"`{key}` is given twice", "Remove one of the two."
                self._problems.error(span, "duplicate-key", message, hint)
            elif key.lower() not in keys:
                hint = suggest(key, keys)
                if key.lower() in (*_CASE_KEYS, *_EXPECT_KEYS):
                    inside = key.lower() in _EXPECT_KEYS
                    hint = f"Move it {'under' if inside else 'out of'} `expect`."
                message = f"{what} has no key `{key}`"
                self._problems.error(span, "unknown-key", message, hint)
            elif value.value is not None:
                found[key.lower()] = value
        return found

    def _text(self, node: Node) -> str:
        return str(typed_value(node, STRING, self._problems))

    def _is_known(self, name: Node, known: Collection[str]) -> bool:
        if name.text not in known:
            message = f"there is no step named `{name.text}`"
            if not name.text:
                message = "this must be the name of a step"
            inner = [label for label in known if label.endswith(f"/{name.text}")]
            hint = suggest(inner[0] if inner else name.text, known)
            self._problems.error(name.span, "unknown-step", message, hint)
        return name.text in known


def _one_or_more(node: Node | None) -> list[Node]:
    if node is None:
        return []
    return node.items if isinstance(node.value, list) else [node]

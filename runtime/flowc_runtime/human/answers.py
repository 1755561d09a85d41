"""Which question an answer given in advance belongs to."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import AlreadyAnswered, SetupError
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.steps import Agent, Question
from flowc_runtime.definitions.workflow import Subworkflow, WorkflowDefinition

Answers = Mapping[str, str | Sequence[str]]


class Pending(NamedTuple):
    """A question as it was shown."""

    id: str
    """Its name, with a number if it ever waited beside another of that name."""
    name: str
    text: str
    choices: tuple[str, ...]
    key: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Pending:
        return cls(**data)._replace(choices=tuple(data["choices"]))


class Asked(NamedTuple):
    question: Pending
    answer: str | None
    is_left_behind: bool


def chosen(answer: str, choices: Sequence[str]) -> str | None:
    """The choice that the answer means, if there is one."""
    if not choices or answer in choices:
        return answer
    alike = [c for c in choices if c.casefold() == answer.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def declared(
    workflow: WorkflowDefinition[Any, Any],
) -> Iterator[tuple[str, Sequence[str]]]:
    """The name and choices of each question that the workflow can ask."""
    yield from ((name, ()) for name in workflow.asks)
    for step in workflow.steps:
        if isinstance(step, Subworkflow):
            yield from declared(step.workflow)
        elif isinstance(step, Question):
            yield step.name, step.choices
        elif isinstance(step, Agent):
            for tool in step.approve_tools:
                yield f"{step.name}.{tool}", ("approve", "deny")


class PresetAnswers:
    """An answer to a question that waits is for that very question alone.

    Any other is kept for the next question of its name, unless one was asked before.
    """

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        answers: Answers,
        asked: Sequence[Asked] = (),
    ) -> None:
        """`asked` is oldest first. Raises a `SetupError` that names every bad answer."""
        self._asked, self._declared = asked, list(declared(workflow))
        self._workflow = workflow
        self._pinned: dict[str, tuple[Pending, str]] = {}
        self._ahead: dict[str, deque[str]] = {}
        self._repeated: list[str] = []
        faults: list[SetupError] = []
        for name, given in answers.items():
            try:
                self._add(
                    name, [*given] if isinstance(given, list | tuple) else [given]
                )
            except SetupError as fault:
                faults.append(fault)
        if faults:
            contradicts = any(isinstance(fault, AlreadyAnswered) for fault in faults)
            kind = AlreadyAnswered if contradicts else SetupError
            raise kind("\n".join(map(str, faults)))

    def held(self) -> dict[str, Any]:
        """The answers that are not yet used, as JSON data."""
        pinned = {key: answer for key, (_, answer) in self._pinned.items()}
        ahead = {name: [*answers] for name, answers in self._ahead.items() if answers}
        return {"pinned": pinned, "ahead": ahead}

    def hold(self, held: Mapping[str, Any]) -> None:
        """Takes over what `held` gave in a process that could not finish."""
        for question, answer, is_left_behind in self._asked:
            if answer is None and not is_left_behind and question.key in held["pinned"]:
                self._pinned[question.key] = question, held["pinned"][question.key]
        self._ahead |= {name: deque(given) for name, given in held["ahead"].items()}

    def is_pinned(self, key: StepKey) -> bool:
        return key.text in self._pinned

    def take_pinned(self, ask: Ask) -> str | None:
        return self._pinned.pop(ask.key.text, (None, None))[1]

    def has_ahead(self, name: str) -> bool:
        """Until an answer has got to its question, later ones must not slip in."""
        due = (pending.name for pending, _ in self._pinned.values())
        return bool(self._ahead.get(name)) and name not in due

    def take_ahead(self, ask: Ask) -> str | None:
        if not self.has_ahead(ask.name):
            return None
        answer = chosen(self._ahead[ask.name][0], ask.choices)
        if answer is not None:
            self._ahead[ask.name].popleft()
        return answer

    def may_have_twins(self, ask: Ask) -> bool:
        """Whether a question of the same name can be open at the same time."""
        namesakes = sum(name == ask.name for name, _ in self._declared)
        in_delegate = bool(ask.key.visits[1:]) and self._is_in_delegate(ask.key.path)
        return namesakes > 1 or ask.has_twins or in_delegate or bool(ask.key.items)

    def unused(self) -> Iterator[str]:
        for name in self._repeated:
            yield f"{name} already has that answer, so it was not used again."
        for pending, _ in self._pinned.values():
            yield f"The answer to {pending.id} was not used: its question did not come up."
        for name, answers in self._ahead.items():
            if answers:
                yield f"An answer to {name} was not used: no single question was there to take it."

    def _is_in_delegate(self, path: tuple[str, ...]) -> bool:
        return self._workflow.locate(path).path != path

    def _add(self, name: str, answers: list[Any]) -> None:
        if not all(isinstance(answer, str) for answer in answers):
            raise SetupError(f"the answer to {name} must be text")
        meant = [a for a in self._asked if name in (a.question.id, a.question.name)]
        current = [asked for asked in meant if not asked.is_left_behind]
        waiting = [asked.question for asked in current if asked.answer is None]
        if len(waiting) > 1:
            ids = ", ".join(sorted((p.id for p in waiting), key=lambda i: (len(i), i)))
            raise SetupError(
                f"several questions are named {name}; answer them by id: {ids}"
            )
        if waiting and answers:
            self._pin(name, waiting[0], answers)
        elif current:
            self._check_repeated(name, current, answers)
        elif meant:
            raise SetupError(
                f"{name} was left behind by a change or a failure, and has not been "
                "asked anew yet; resume without this answer first"
            )
        else:
            self._keep(name, answers)

    def _pin(self, name: str, pending: Pending, answers: list[str]) -> None:
        if (choice := chosen(answers[0], pending.choices)) is None:
            raise _no_choice(name, answers[0], pending.choices)
        if pending.key in self._pinned or (answers[1:] and name != pending.name):
            raise SetupError(f"{pending.id} is answered twice")
        self._pinned[pending.key] = pending, choice
        if answers[1:]:
            self._keep(name, answers[1:])

    def _check_repeated(
        self, name: str, asked: list[Asked], answers: list[str]
    ) -> None:
        """They must be the last answers of a loop, or those of all its items."""
        last_first = [*zip(reversed(asked), reversed(answers))]
        keys = {StepKey.parse(each.question.key).items for each in asked}
        if len(answers) == 1 and (len(keys) > 1 or asked[-1].question.id != name):
            last_first = [(each, answers[0]) for each in asked]
        for (question, given, _), answer in last_first:
            if answer.strip().casefold() != (given or "").strip().casefold():
                raise AlreadyAnswered(
                    f"{question.id} was already answered {given!r}, and no question of "
                    f"that name waits, so {answer!r} is refused and nothing was done. "
                    f"To be asked again, pass --rerun {StepKey.parse(question.key).label}"
                )
        self._repeated.append(name)

    def _keep(self, name: str, answers: list[str]) -> None:
        offers = [choices for known, choices in self._declared if known == name]
        if not offers:
            names = [a.question.id for a in self._asked if a.answer is None]
            there = ", ".join(dict.fromkeys(names or (n for n, _ in self._declared)))
            raise SetupError(
                f"there is no question {name} to answer (questions: {there or 'none'})"
            )
        for answer in answers:
            if all(chosen(answer, choices) is None for choices in offers):
                raise _no_choice(name, answer, offers[0])
        self._ahead.setdefault(name, deque()).extend(answers)


def _no_choice(name: str, answer: str, choices: Sequence[str]) -> SetupError:
    listed = ", ".join(choices)
    return SetupError(f"{answer!r} does not answer {name}; choose one of: {listed}")

"""Which question an answer given in advance belongs to."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from flowc_runtime.core.digests import fingerprint
from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.steps import Agent, Question
from flowc_runtime.definitions.workflow import Subworkflow

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

Answers = Mapping[str, str | Sequence[str]]


class Pending(NamedTuple):
    """A question that was shown, and not answered."""

    id: str
    """Its name, with a number if it ever waited beside another of that name."""
    name: str
    text: str
    choices: tuple[str, ...]
    key: str
    fingerprint: str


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
    """An answer to a question that was shown is for that very question alone.

    Any other answer is kept for the next question of its name.
    """

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        answers: Answers,
        shown: Sequence[Pending] = (),
        numbered: Mapping[str, int] | None = None,
    ) -> None:
        """Raises a `SetupError` that names every answer that can never be used."""
        self.shown, self.numbered = tuple(shown), Counter(numbered)
        self._declared = list(declared(workflow))
        self._pinned: dict[str, tuple[Pending, str]] = {}
        self._ahead: dict[str, deque[str]] = {}
        faults = [
            fault
            for name, given in answers.items()
            for answer in ([given] if isinstance(given, str) else given)
            if (fault := self._add(name, answer))
        ]
        if faults:
            raise SetupError("\n".join(dict.fromkeys(faults)))

    def pinned(self, ask: Ask) -> str | None:
        pending, answer = self._pinned.get(ask.key, (None, None))
        if pending and pending.fingerprint == fingerprint(ask):
            del self._pinned[ask.key]
            return answer
        return None

    def has_ahead(self, name: str) -> bool:
        """While an answer misses the question it was for, later ones must not slip in."""
        missed = (pending.name for pending, _ in self._pinned.values())
        return bool(self._ahead.get(name)) and name not in missed

    def take_ahead(self, ask: Ask) -> str | None:
        if not self.has_ahead(ask.name):
            return None
        answer = chosen(self._ahead[ask.name][0], ask.choices)
        if answer is not None:
            self._ahead[ask.name].popleft()
        return answer

    def may_have_twins(self, ask: Ask) -> bool:
        """Whether a question of the same name can come from a branch still at work."""
        namesakes = sum(name == ask.name for name, _ in self._declared)
        return namesakes > 1 or "[" in ask.key

    def unused(self) -> Iterator[str]:
        for pending, _ in self._pinned.values():
            yield f"The answer to {pending.id} was not used: its question has changed or did not come up."
        for name, answers in self._ahead.items():
            if answers:
                yield f"An answer to {name} was not used: no single question was there to take it."

    def number(self, asks: Iterable[Ask]) -> tuple[Pending, ...]:
        """Gives out ids. One that was printed never comes to mean another question."""
        asks = sorted(asks, key=_in_natural_order)
        namesakes = Counter(ask.name for ask in asks)
        ids = {(p.key, p.fingerprint): p.id for p in self.shown if p.id != p.name}
        pending = []
        for ask in asks:
            request = fingerprint(ask)
            label = ids.get((ask.key, request), ask.name)
            if label == ask.name and namesakes[label] > 1:
                self.numbered[label] += 1
                label = f"{label}#{self.numbered[label]}"
            pending.append(
                Pending(label, ask.name, ask.text, ask.choices, ask.key, request)
            )
        return tuple(pending)

    def _add(self, name: str, answer: str) -> str | None:
        """Says what is wrong with the answer, if anything is."""
        if not isinstance(answer, str):
            return f"the answer to {name} must be text"
        meant = [p for p in self.shown if name in (p.id, p.name)]
        if len(meant) > 1:
            ids = ", ".join(pending.id for pending in meant)
            return f"several questions are named {name}; answer them by id: {ids}"
        if meant and meant[0].key not in self._pinned:
            if (choice := chosen(answer, meant[0].choices)) is None:
                return _no_choice(name, answer, meant[0].choices)
            self._pinned[meant[0].key] = meant[0], choice
            return None
        if meant and meant[0].name != name:
            return f"{name} is answered twice"
        offers = [choices for known, choices in self._declared if known == name]
        if not offers:
            names = [p.id for p in self.shown] or [n for n, _ in self._declared]
            there = ", ".join(dict.fromkeys(names)) or "none"
            return f"there is no question {name} to answer (questions: {there})"
        if all(chosen(answer, choices) is None for choices in offers):
            return _no_choice(name, answer, offers[0])
        self._ahead.setdefault(name, deque()).append(answer)
        return None


def _no_choice(name: str, answer: str, choices: Sequence[str]) -> str:
    return f"{answer!r} does not answer {name}; choose one of: {', '.join(choices)}"


def _in_natural_order(ask: Ask) -> list[str]:
    return [
        part.zfill(12) if part.isdigit() else part
        for part in re.split(r"(\d+)", ask.key)
    ]

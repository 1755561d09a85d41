"""Everyone whom a case can answer for, by the name that it uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowc.ir.spec import Spec
from flowc.ir.steps import Agent, Function, Step, Subworkflow
from flowc.ir.teams import PLAN_REVIEW, DeepResearch, Handoff, Magentic
from flowc_runtime.teams import magentic_prompts

REPLY = ".reply"
"""After a clarifier's name, it stands for the person whom the clarifier asks."""


class Participant(NamedTuple):
    step: Step
    role: str = ""
    """Its key in a team, such as `manager`; `person` for one whom a team asks."""
    targets: tuple[str, ...] = ()
    """Those to whom it can pass the work."""
    delegates: tuple[Step, ...] = ()

    @property
    def is_workflow(self) -> bool:
        return isinstance(self.step, Subworkflow)

    @property
    def can_be_called(self) -> bool:
        """Whether it has a function that `call` may name."""
        return isinstance(self.step, Function) and self.step.function is not None

    @property
    def has_items(self) -> bool:
        """Whether one visit takes an answer for each of several items."""
        return bool(self.step.for_each) or self.role == "researcher"


def participants_of(spec: Spec) -> dict[str, Participant]:
    return dict(_participants(spec, ""))


def is_step(label: str, spec: Spec) -> bool:
    """Whether a visit can have this label, which for a delegate names its callers."""

    def among(rest: str, steps: Iterable[Step], owner: Spec) -> bool:
        for step in steps:
            name = step.ref.name
            if rest == name:
                return True
            if not rest.startswith(f"{name}/"):
                continue
            inner = rest.removeprefix(f"{name}/")
            if isinstance(step, Subworkflow) and is_step(inner, step.spec):
                return True
            asked = step.delegates if isinstance(step, Agent) else ()
            if among(inner, (owner.steps[one.name] for one in asked), owner):
                return True
        return False

    return among(label, (s for s in spec.steps.values() if not s.ref.is_delegate), spec)


def is_final_request(prompt: str) -> bool:
    """Whether a manager is asked for the result, rather than for facts or a plan."""
    return prompt.endswith((magentic_prompts.ANSWER, magentic_prompts.BEST_ANSWER))


def _participants(spec: Spec, prefix: str) -> Iterator[tuple[str, Participant]]:
    team = spec.flow
    roles = team.roles if isinstance(team, DeepResearch) else {}
    keys = {step: key for key, step in roles.items()}
    for name, step in spec.steps.items():
        role = keys.get(step.ref, "")
        targets = []
        if isinstance(team, Magentic) and step.ref is team.manager:
            role = "manager"
            targets = [other for other in spec.steps if other != name]
            if team.options.plan_review:
                yield prefix + PLAN_REVIEW, Participant(step, "person")
        elif role == "clarifier":
            yield prefix + name + REPLY, Participant(step, "person")
        elif isinstance(team, Handoff):
            edges = (edge for edge in team.edges if not edge.target.is_end)
            targets = [edge.target.name for edge in edges if edge.source is step.ref]
        asked = step.delegates if isinstance(step, Agent) else ()
        delegates = tuple(spec.steps[one.name] for one in asked)
        yield prefix + name, Participant(
            step, role, tuple(dict.fromkeys(targets)), delegates
        )
        if isinstance(step, Subworkflow):
            yield from _participants(step.spec, f"{prefix}{name}/")

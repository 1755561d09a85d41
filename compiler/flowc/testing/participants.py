"""Everyone whom a case can answer for, by the name that it uses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flowc.analysis.checked import Checked
from flowc.analysis.resolve.model import PLAN_REVIEW, Step
from flowc_runtime.teams import magentic_prompts

REPLY = ".reply"
"""After a clarifier's name, it stands for the person whom the clarifier asks."""


class Participant(NamedTuple):
    step: Step
    role: str = ""
    """Its key in a team, such as `manager`; `person` for one whom a team asks."""
    targets: tuple[str, ...] = ()
    """Those to whom it can pass the work."""

    @property
    def has_items(self) -> bool:
        """Whether one visit takes an answer for each of several items."""
        return "forEach" in self.step.settings or self.role == "researcher"


def participants_of(checked: Checked) -> dict[str, Participant]:
    return dict(_participants(checked, ""))


def is_final_request(prompt: str) -> bool:
    """Whether a manager is asked for the result, rather than for facts or a plan."""
    return prompt.endswith((magentic_prompts.ANSWER, magentic_prompts.BEST_ANSWER))


def _participants(checked: Checked, prefix: str) -> Iterator[tuple[str, Participant]]:
    spec = checked.spec
    roles = {step: key for key, step in spec.roles.items()}
    for name, step in spec.steps.items():
        role, targets = roles.get(step, ""), []
        if role == "manager":
            targets = [other for other in spec.steps if other != name]
            if (review := step.settings.get("enablePlanReview")) and review.value:
                yield prefix + PLAN_REVIEW, Participant(step, "person")
        elif role == "clarifier":
            yield prefix + name + REPLY, Participant(step, "person")
        elif spec.kind == "Handoff":
            edges = (e for e in spec.wiring.edges if e.target is not spec.wiring.end)
            targets = [edge.target.name for edge in edges if edge.source is step]
        yield prefix + name, Participant(step, role, tuple(dict.fromkeys(targets)))
        if step.inner:
            yield from _participants(step.inner, f"{prefix}{name}/")

"""Workflows in which the agents decide what runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from flowc.ir.graph import Edge
from flowc.ir.settings import MagenticOptions, ResearchOptions
from flowc.ir.step_ref import StepRef

PLAN_REVIEW = "PlanReview"
"""The name under which a Magentic manager asks about its plan."""


@dataclass(frozen=True, eq=False)
class Magentic:
    manager: StepRef
    options: MagenticOptions


@dataclass(frozen=True, eq=False)
class Handoff:
    edges: Sequence[Edge]
    """The transfers, and one from the start to the first agent."""


@dataclass(frozen=True, eq=False)
class DeepResearch:
    roles: Mapping[str, StepRef]
    """By their keys, in the order in which they work."""
    options: ResearchOptions


Team: TypeAlias = Magentic | Handoff | DeepResearch

"""What the parts of one run share, and what one attempt at a step is given."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from flowc_runtime.core.digests import Identity
from flowc_runtime.core.early_ends import EarlyEnds
from flowc_runtime.core.effects import Effects
from flowc_runtime.core.errors import RunFailed, StepFailed
from flowc_runtime.core.estimates import PriceLookup
from flowc_runtime.core.history import History
from flowc_runtime.core.journal import Journal
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.limits import Meter
from flowc_runtime.core.past import Json, Past
from flowc_runtime.core.scheduler import Scheduler
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.definitions.variables import Variables
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.events import Listener, Warned

Recovery = Callable[[WorkflowDefinition[Any, Any], RunFailed], Any]
"""Gives a result for a workflow that has failed, or raises the failure again."""


@dataclass
class SharedSummary:
    """Lets parallel steps that must summarise the same text do so once."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    attempts: int = 0
    text: str | None = None


@dataclass
class RunState:
    """The same for a run and all its sub-workflows."""

    run_id: str
    effects: Effects
    emit: Listener
    model: str | None = None
    """Replaces every agent's model."""
    bound: Collection[str] = ()
    """The labels of the steps that the caller has replaced."""
    max_rounds: int | None = None
    """Replaces every manager's `maxRoundCount`."""
    recover: Recovery | None = None
    price: PriceLookup | None = None
    journal: Journal = field(default_factory=Journal)
    scheduler: Scheduler = field(default_factory=Scheduler)
    incomplete: bool = False
    warnings: dict[str, None] = field(default_factory=dict)
    failures: dict[StepKey, tuple[StepKey, ...]] = field(default_factory=dict)
    """The visits and items that failed, each with the effects at fault."""
    positions: dict[StepKey, int] = field(default_factory=dict)
    """The index in its list of each item."""
    summaries: dict[str, SharedSummary] = field(default_factory=dict)
    denied: set[tuple[tuple[str, ...], str]] = field(default_factory=set)
    """Each agent's path, with a tool of which a person has denied it a call."""
    unanswered: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The arguments of each acting tool call of unknown outcome, by what it means."""
    early_ends: EarlyEnds | None = None
    """Set as the run starts, if it has a `return` or `fail` step."""
    past: Past | None = None
    """The conversation before the task, if the run is a turn of one."""
    turn_changes: Callable[[object], Json] | None = None
    """For such a turn: what it adds to the conversation, given its result."""
    starting_vars: Mapping[str, object] = field(default_factory=dict)
    """JSON data that the outermost workflow's variables have in place of defaults."""
    vars: Variables | None = None
    """Those variables, once its flow has begun. `plain` makes JSON data of them."""

    @property
    def status(self) -> Literal["completed", "incomplete"]:
        """That of a run which has a result."""
        return "incomplete" if self.incomplete else "completed"

    def items_around(self, key: StepKey) -> str:
        """For a message about a step that ran within items of `forEach` steps."""
        items = (each for each in key.enclosing() if each in self.positions)
        return "".join(
            f" (in item {self.positions[each] + 1} of {each.label})" for each in items
        )

    def warn(self, message: str, *, incomplete: bool = False) -> None:
        """`incomplete`: the result may be wrong for it, so the run is not `completed`."""
        self.incomplete |= incomplete
        if message not in self.warnings:
            self.warnings[message] = None
            self.emit(Warned(message))


@dataclass(slots=True)
class StepContext:
    state: RunState
    meter: Meter
    budget: Budget
    key: StepKey
    path: tuple[str, ...]
    """The step whose settings its effects are made with."""
    identity: Identity
    history: History
    """What is upstream. A step that summarises part of it leaves the result here."""
    result_digest: str | None = None
    """Stands for the step's value in what later steps are given, if flowc worded it."""
    items: Sequence[object] | None = None
    """What a visit to a `forEach` step runs for."""
    task: str = ""
    """That of its workflow."""

    @property
    def label(self) -> str:
        return "/".join(self.path)

    def failure(self, reason: str, *blamed: StepKey) -> StepFailed:
        return StepFailed(self.label, reason, blamed=blamed)

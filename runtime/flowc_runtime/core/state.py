"""What the parts of one run share, and what one attempt at a step is given."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from flowc_runtime.core.effects import Effects
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import History
from flowc_runtime.core.keys import Place
from flowc_runtime.core.limits import Meter
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.events import Listener, Warned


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
    demo: bool = False
    incomplete: bool = False
    warnings: dict[str, None] = field(default_factory=dict)
    summaries: dict[str, SharedSummary] = field(default_factory=dict)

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
    place: Place
    history: History
    """What is upstream. A step that summarises part of it leaves the result here."""

    def failure(self, reason: str, *blamed: str) -> StepFailed:
        return StepFailed(self.place.label, reason, blamed=blamed)

"""What a process that drives runs for others, such as a Temporal worker, adds to each."""

from __future__ import annotations

from typing import Protocol

from flowc_runtime.core.effects import Ask, Effects
from flowc_runtime.durable.live_replay import CallSlots


class Host(CallSlots, Protocol):
    """It also makes the run's spans, since a trace may go on from another process."""

    def around(self, effects: Effects) -> Effects:
        """Wraps the handlers of all that is not replayed."""

    async def late_answer(self, ask: Ask) -> str | None:
        """Waits for an answer from elsewhere, for as long as other branches go on."""

"""What the deterministic code may ask of a run's records, beside replaying effects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import Effect
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage

Standing = Literal["new", "recorded", "reused"]
"""`reused`: its result will be taken from another place, such as an earlier attempt."""


class Decision(NamedTuple):
    """Something that flowc works out by rules that a later version may change."""

    key: StepKey
    identity: Identity
    basis: Mapping[str, Any] = {}
    """What it is worked out from."""


class Journal:
    """That of a run which has no records. `durable.replay` has the other kind."""

    paid: Sequence[Usage] = ()
    """Each reply that the run had paid for before this process took it up."""

    def standing(self, effect: Effect[Any]) -> Standing:
        """It holds if the effect is performed before anything else is awaited."""
        return "new"

    async def until_replayed(self, effect: Effect[Any]) -> None:
        """Holds a new effect back until the run has replayed all that it can."""

    async def until_turn(self, decision: Decision) -> None:
        """Waits for the results that came before the decision was remembered."""

    def recall(self, decision: Decision) -> Any:
        """The JSON data that was remembered for it, or None."""
        return None

    def remember(self, decision: Decision, value: object) -> None:
        pass

    def acting_calls(self, scope: StepKey) -> list[str]:
        """Those in a visit that is over which took effect or may have, for a model."""
        return []

    def has_function_in_doubt(self, scope: StepKey) -> bool:
        """Whether a visit that is over cut off a function that acts."""
        return False

    def note_request(self, visit: StepKey) -> None:
        """A model has just asked for this visit to a delegate."""

    def note_failed_request(self, visit: StepKey) -> None:
        """Requests that come later take over the calls that it made."""

    def item_numbers(self, key: StepKey, items: Sequence[object]) -> Sequence[int]:
        """The number in each item's key, which it keeps if the list changes."""
        return range(len(items))

"""The histories that agents keep between their visits."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from flowc_runtime.agent.kept_history import KeptHistory
from flowc_runtime.core import branch
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.past import Json
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.definitions.steps import Agent


@dataclass(frozen=True)
class Memory:
    """What an agent, or one `forEach` item of it, has from its last finished visit."""

    own: KeptHistory | None = None
    delegates: Memories = field(default_factory=lambda: Memories())
    """Each caller has its own conversation with a delegate."""


class Memories:
    def __init__(self) -> None:
        self._kept: dict[tuple[object, ...], Memory] = {}

    def copy(self) -> Memories:
        other = Memories()
        other._kept |= self._kept
        return other

    def of(self, agent: Agent[Any]) -> Memory:
        return self._kept.get(_key(agent), _NOTHING) if _keeps(agent) else _NOTHING

    def keep(self, agent: Agent[Any], memory: Memory) -> None:
        if _keeps(agent):
            self._kept[_key(agent)] = memory

    def as_json(self, except_own_of: Collection[str] = ()) -> Json:
        """For the next turn of a conversation. `forEach` items start anew there."""
        data = {}
        for (name, *item), memory in self._kept.items():
            own = memory.own if name not in except_own_of else None
            delegates = memory.delegates.as_json()
            if not item and (own or delegates):
                data[str(name)] = {"own": own and own.as_json(), "delegates": delegates}
        return dict(sorted(data.items()))

    def restore(self, data: Json, budget: Budget) -> Memories:
        for name, kept in data.items():
            own = KeptHistory.from_json(kept["own"], budget) if kept["own"] else None
            delegates = Memories().restore(kept["delegates"], budget)
            self._kept[name,] = Memory(own, delegates)
        return self

    def with_given(self, agent: Agent[Any], given: object) -> object:
        """What a visit counts as given, with what its agent has kept."""
        kept = self.of(agent).own
        return [given, kept.digest] if kept else given


_NOTHING = Memory()


def _keeps(agent: Agent[Any]) -> bool:
    steps = (agent, *agent.all_delegates)
    return any(isinstance(step, Agent) and step.keep_history for step in steps)


def _key(agent: Agent[Any]) -> tuple[object, ...]:
    """Items are told apart by value, and equal ones by their order."""
    if (item := branch.current.get().item) is None:
        return (agent.name,)
    value = item.items[item.position]
    return agent.name, digest_of(value), item.items[: item.position].count(value)

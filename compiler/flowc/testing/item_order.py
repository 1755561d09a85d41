"""Gives `forEach` items their answers in order, whatever the timing."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator

from flowc.project.visits import Visit


class ItemOrder:
    def __init__(self) -> None:
        self._over: dict[Visit, asyncio.Event] = {}
        self._ended: Counter[Visit] = Counter()
        """How many of each step's first items are known to be over."""

    async def turn_of(self, visit: Visit | None) -> None:
        """Waits until the `forEach` items before this one are over."""
        for item in _items_around(visit):
            assert item.parent
            while (first := self._ended[item.parent]) < item.turn:
                await self._event(item.parent.children[first]).wait()
                self._ended[item.parent] = max(self._ended[item.parent], first + 1)

    def item_ended(self, item: Visit) -> None:
        self._event(item).set()

    def parked(self, visit: Visit | None) -> None:
        """What waits for a person holds up no later item."""
        for item in _items_around(visit):
            self.item_ended(item)

    def _event(self, item: Visit) -> asyncio.Event:
        if item not in self._over:
            self._over[item] = asyncio.Event()
        return self._over[item]


def _items_around(visit: Visit | None) -> Iterator[Visit]:
    while visit:
        if visit.is_item:
            yield visit
        visit = visit.parent

"""Things that runs share, of which only so many are kept while no run holds them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Pool(Generic[T]):
    def __init__(self, most_idle: int) -> None:
        self._most_idle = most_idle
        self._items: dict[Hashable, T] = {}
        self._holders: dict[Hashable, set[object]] = {}
        self._held: dict[object, list[Hashable]] = {}
        self._idle: dict[Hashable, None] = {}
        """The least recently used is first."""

    def get(self, key: Hashable, holder: object, make: Callable[[], T]) -> T:
        if key not in self._items:
            self._items[key], self._holders[key] = make(), set()
        if holder not in (holders := self._holders[key]):
            holders.add(holder)
            self._held.setdefault(holder, []).append(key)
            self._idle.pop(key, None)
        return self._items[key]

    def release(self, holder: object) -> list[T]:
        """Gives the items that have left the pool, for the caller to close."""
        for key in self._held.pop(holder, ()):
            self._holders[key].remove(holder)
            if not self._holders[key]:
                self._idle[key] = None
        evicted = []
        while len(self._idle) > self._most_idle:
            oldest = next(iter(self._idle))
            del self._idle[oldest], self._holders[oldest]
            evicted.append(self._items.pop(oldest))
        return evicted

    def clear(self) -> list[T]:
        items = list(self._items.values())
        self._items, self._holders, self._held, self._idle = {}, {}, {}, {}
        return items

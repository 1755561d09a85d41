"""The order of a graph's steps, its loops, and what each step comes after."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from flowc.ir.step_ref import StepRef

Arc = tuple[StepRef, StepRef]


@dataclass(eq=False)
class Cycle:
    members: set[StepRef]
    entries: list[StepRef]
    outer: Cycle | None
    back: list[Arc] = field(default_factory=list)
    """The arcs that start a new pass. With several entries, that is all inner arcs."""

    @property
    def is_irreducible(self) -> bool:
        """Whether it has several entries, and so is no `while` loop."""
        return len(self.entries) > 1


class Topology:
    """Covers the steps that can be reached from the start."""

    def __init__(
        self,
        start: StepRef,
        end: StepRef,
        arcs: Iterable[Arc],
        ranks: dict[StepRef, int],
    ) -> None:
        self.start = start
        self.end = end
        self.ranks = ranks
        every: dict[StepRef, list[StepRef]] = defaultdict(list)
        for source, target in dict.fromkeys(arcs):
            every[source].append(target)
        self.targets: dict[StepRef, list[StepRef]] = {}
        self.sources: dict[StepRef, list[StepRef]] = defaultdict(list)
        waiting = [start, end]
        while waiting:
            if (step := waiting.pop()) not in self.targets:
                self.targets[step] = every[step]
                waiting += every[step]
        for source in sorted(self.targets, key=ranks.__getitem__):
            for target in self.targets[source]:
                self.sources[target].append(source)
        self.cycles: list[Cycle] = []
        self.innermost: dict[StepRef, Cycle] = {}
        self.back: set[Arc] = set()
        self.order: list[StepRef] = []
        """Forward arcs lead onward in it, and the steps of a cycle stand together."""
        self._arrange()
        self.heads = {head for _, head in self.back}
        """The steps at which a new pass starts."""
        self.index = {step: index for index, step in enumerate(self.order)}
        self.after = {step: self._direct_waits(step) for step in self.order}
        self._upstream: dict[StepRef, int] = {}
        for step in self.order:
            self._upstream[step] = 0
            for earlier in self.after[step]:
                self._upstream[step] |= (
                    self._upstream[earlier] | 1 << self.index[earlier]
                )

    def forward_sources(self, step: StepRef) -> list[StepRef]:
        return [
            source for source in self.sources[step] if (source, step) not in self.back
        ]

    def in_order(self, steps: Iterable[StepRef]) -> list[StepRef]:
        return sorted(steps, key=self.index.__getitem__)

    def around(self, step: StepRef) -> Iterator[Cycle]:
        """The cycles that hold the step, from the innermost."""
        cycle = self.innermost.get(step)
        while cycle:
            yield cycle
            cycle = cycle.outer

    def waits_for(self, step: StepRef, earlier: StepRef) -> bool:
        return bool(self._upstream[step] >> self.index[earlier] & 1)

    def precedence(self, step: StepRef) -> tuple[int, int]:
        """Of steps that are ready together, the one with the least runs first."""
        return ("fail", "return", "").index(step.ends), self.ranks[step]

    def share_a_cycle(self, one: StepRef, other: StepRef) -> bool:
        return any(other in cycle.members for cycle in self.around(one))

    def _direct_waits(self, step: StepRef) -> list[StepRef]:
        """The sources of its forward arcs, and all that may repeat a loop they leave."""
        cycle = self.innermost.get(step)
        found: dict[StepRef, None] = {}
        for entry in cycle.entries if cycle and cycle.is_irreducible else [step]:
            for source in self.forward_sources(entry):
                found[source] = None
                for left in self.around(source):
                    if step not in left.members:
                        found |= dict.fromkeys(latch for latch, _ in left.back)
        return self.in_order(found)

    def _arrange(self) -> None:
        pending: list[tuple[list[StepRef], Cycle | None]] = []
        pending += (
            (part, None) for part in reversed(self._components(set(self.targets)))
        )
        while pending:
            part, outer = pending.pop()
            first = part[0]
            if len(part) == 1 and first not in self._onward(first, {first}):
                self.order.append(first)
                continue
            inside = set(part)
            entries = [s for s in part if any(p not in inside for p in self.sources[s])]
            cycle = Cycle(inside, entries, outer)
            heads = part if cycle.is_irreducible else entries
            cycle.back = [(p, h) for h in heads for p in self.sources[h] if p in inside]
            self.cycles.append(cycle)
            self.back.update(cycle.back)
            self.innermost |= dict.fromkeys(part, cycle)
            pending += ((inner, cycle) for inner in reversed(self._components(inside)))

    def _onward(self, step: StepRef, inside: set[StepRef]) -> list[StepRef]:
        return [
            t for t in self.targets[step] if t in inside and (step, t) not in self.back
        ]

    def _components(self, inside: set[StepRef]) -> list[list[StepRef]]:
        """The strongly connected parts (Kosaraju), in graph order and then spec order."""
        finished: list[StepRef] = []
        seen: set[StepRef] = set()
        for root in inside:
            stack = [(root, False)]
            while stack:
                step, done = stack.pop()
                if done:
                    finished.append(step)
                elif step not in seen:
                    seen.add(step)
                    stack += [
                        (step, True),
                        *((t, False) for t in self._onward(step, inside)),
                    ]
        parts: dict[StepRef, list[StepRef]] = {}
        owner: dict[StepRef, StepRef] = {}
        for root in reversed(finished):
            waiting = [root]
            while waiting:
                if (step := waiting.pop()) not in owner:
                    owner[step] = root
                    parts.setdefault(root, []).append(step)
                    waiting += (s for s in self.forward_sources(step) if s in inside)
        return self._in_order(parts, owner)

    def _in_order(
        self, parts: dict[StepRef, list[StepRef]], owner: dict[StepRef, StepRef]
    ) -> list[list[StepRef]]:
        ranks = self.ranks
        leads: dict[StepRef, list[StepRef]] = {root: [] for root in parts}
        blocking = dict.fromkeys(parts, 0)
        for step, root in owner.items():
            for target in self.targets[step]:
                if (
                    owner.get(target, root) is not root
                    and (step, target) not in self.back
                ):
                    leads[root].append(owner[target])
                    blocking[owner[target]] += 1
        for part in parts.values():
            part.sort(key=ranks.__getitem__)
        ready = [(ranks[parts[root][0]], root) for root in parts if not blocking[root]]
        heapq.heapify(ready)
        ordered = []
        while ready:
            _, root = heapq.heappop(ready)
            ordered.append(parts[root])
            for later in leads[root]:
                blocking[later] -= 1
                if not blocking[later]:
                    heapq.heappush(ready, (ranks[parts[later][0]], later))
        return ordered

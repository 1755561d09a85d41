"""Finds where the parallel branches from a fork join, and which steps each has."""

from __future__ import annotations

import heapq
from collections.abc import Collection
from typing import NamedTuple

from flowc.codegen.structure.blocks import DoesNotNest
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Topology


class Part(NamedTuple):
    firsts: list[StepRef]
    steps: list[StepRef]


def parts_and_join(
    targets: list[StepRef], topology: Topology
) -> tuple[list[Part], StepRef | None]:
    """The join is where all paths meet that do not end the run; None if they all do."""
    heap: list[tuple[int, StepRef]] = []
    passed: list[StepRef] = []
    ends: list[StepRef] = []
    seen: set[StepRef] = set()

    def reach(step: StepRef) -> None:
        seen.add(step)
        if step.ends:
            ends.append(step)
        else:
            heapq.heappush(heap, (topology.index[step], step))

    for target in targets:
        reach(target)
    while heap[1:] or (heap and not _joins(heap[0][1], passed, ends, topology)):
        passed.append(step := heapq.heappop(heap)[1])
        for target in topology.targets[step]:
            if target not in seen:
                if (step, target) in topology.back:
                    raise DoesNotNest
                reach(target)
    join = heap[0][1] if heap else max(ends, key=topology.precedence)
    if not _joins(join, passed, ends, topology):
        return _parts([*passed, *ends], set(targets), topology), None
    before = [*passed, *(step for step in ends if step is not join)]
    return _parts(before, set(targets), topology), join


def _joins(
    step: StepRef, passed: list[StepRef], ends: list[StepRef], topology: Topology
) -> bool:
    """Whether it loses no time by waiting for all those, as code after a join does."""
    if step.is_end or not ends:
        return True
    return all(topology.waits_for(step, earlier) for earlier in passed) and not any(
        topology.waits_for(end, step) for end in ends
    )


def _parts(
    steps: list[StepRef], firsts: Collection[StepRef], topology: Topology
) -> list[Part]:
    """The groups that no edge connects."""
    steps = topology.in_order(steps)
    linked: dict[StepRef, list[StepRef]] = {step: [] for step in steps}
    for step, neighbours in linked.items():
        for target in topology.targets[step]:
            if target in linked:
                neighbours.append(target)
                linked[target].append(step)
    parts = []
    placed = set[StepRef]()
    for first in linked:
        waiting, own = [first], []
        while waiting:
            if (step := waiting.pop()) not in placed:
                placed.add(step)
                own.append(step)
                waiting += linked[step]
        if own:
            own.sort(key=topology.index.__getitem__)
            parts.append(Part([step for step in own if step in firsts], own))
    return parts

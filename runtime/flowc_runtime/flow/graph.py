"""Runs a graph that cannot be written as nested Python."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from flowc_runtime.core import branch
from flowc_runtime.core.branch import BranchContext
from flowc_runtime.core.tasks import Group
from flowc_runtime.definitions.steps import Step

Body = Callable[[], Awaitable[Sequence[Step]]]
"""Runs a step, and gives the steps that it leads to this time."""


class Graph:
    """A step starts once it has been led to, and nothing it comes after is under way."""

    def __init__(self) -> None:
        self._bodies: dict[Step, Body] = {}
        self._bits: dict[Step, int] = {}
        self._upstream: dict[Step, int] = {}

    def step(self, step: Step, *, after: Sequence[Step] = ()) -> Callable[[Body], Body]:
        """Adds a step. Those that it comes after must have been added."""

        def add(body: Body) -> Body:
            self._bodies[step], self._bits[step] = body, 1 << len(self._bits)
            self._upstream[step] = 0
            for earlier in after:
                self._upstream[step] |= self._bits[earlier] | self._upstream[earlier]
            return body

        return add

    async def run(self, *first: Step) -> None:
        arrived = {step: [branch.current.get()] for step in first}
        unfinished = sum(self._bits[step] for step in arrived)
        ends: list[BranchContext] = []
        running: dict[asyncio.Future[tuple[Sequence[Step], BranchContext]], Step] = {}
        async with Group[tuple[Sequence[Step], BranchContext]]() as group:
            while True:
                for step in [s for s in arrived if not self._upstream[s] & unfinished]:
                    running[group.start(self._visit(step, arrived.pop(step)))] = step
                if not group:
                    break
                if task := await group.next():
                    unfinished &= ~self._bits[running.pop(task)]
                    targets, after = task.result()
                    for target in dict.fromkeys(targets):
                        arrived.setdefault(target, []).append(after)
                        unfinished |= self._bits[target]
                    if not targets:
                        ends.append(after)
        branch.current.set(branch.join(ends))

    async def _visit(
        self, step: Step, contexts: list[BranchContext]
    ) -> tuple[Sequence[Step], BranchContext]:
        branch.current.set(branch.join(contexts))
        return await self._bodies[step](), branch.current.get()

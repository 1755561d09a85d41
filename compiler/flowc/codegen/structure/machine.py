"""Writes a graph that does not nest as a state machine: `while True: match step:`."""

from __future__ import annotations

from flowc.codegen.structure.blocks import (
    Attempt,
    Block,
    DoesNotNest,
    Goto,
    Jump,
    StateMachine,
    Unreachable,
    steps_in,
)
from flowc.codegen.structure.nesting import Nester
from flowc.ir.bdd import TRUE
from flowc.ir.graph import Graph
from flowc.ir.step_ref import StepRef


def state_machine(graph: Graph, one_return: bool) -> list[Block] | None:
    """None if it has parallel branches that do not nest either."""
    try:
        return _Builder(graph).build(one_return)
    except DoesNotNest:
        return None


class _Builder:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._topology = graph.topology
        self._nester = Nester(graph)
        self._onward: list[StepRef] = []
        """The cases to which the latest one leads."""
        self._breaks = self._has_broken = False

    def build(self, one_return: bool) -> list[Block]:
        """The cases come in reverse postorder, so each follows those that it needs."""
        opening = self._after(self._topology.start)
        self._breaks = one_return
        bodies: dict[StepRef, list[Block]] = {}
        finished, stack = [], [(self._topology.start, self._take_onward())]
        while stack:
            if not stack[-1][1]:
                finished.append(stack.pop()[0])
            elif (step := stack[-1][1].pop()) not in bodies:
                bodies[step] = self._case(step)
                stack.append((step, self._take_onward()))
        cases = {step: bodies[step] for step in reversed(finished[:-1])}
        machine = StateMachine(opening, cases)
        return [machine, Jump("return")] if self._has_broken else [machine]

    def _take_onward(self) -> list[StepRef]:
        onward = self._onward
        self._onward = []
        return self._topology.in_order(onward)

    def _case(self, step: StepRef) -> list[Block]:
        if step.ends:
            return [self._nester.finish(step)]
        do = self._nester.do(step)
        if handler := self._graph.exits[step].on_error:
            return [Attempt(do, [self._go(step, handler)], self._after(step))]
        return [do, *self._after(step)]

    def _after(self, source: StepRef) -> list[Block]:
        """Up to a choice, or to a step that can also be reached from elsewhere."""
        blocks: list[Block] = []
        while True:
            targets = self._graph.exits[source].targets
            if targets[1:] and (branch := self._nester.branch(source, targets)):
                for arm in branch.arms:
                    leads = (self._graph.exits[source].leads[t] for t in arm.targets)
                    way, target = self._way(
                        source, arm.targets, self._graph.bdd.any(leads)
                    )
                    arm.body = [*way, self._go(None if way else source, target)]
                return [*blocks, branch]
            way, target = self._way(source, targets, TRUE)
            blocks += way
            passed = {source, *steps_in(way)}
            if target is None or not self._only_follows(target, passed):
                return [*blocks, self._go(None if way else source, target)]
            if target.ends:
                return [*blocks, self._nester.finish(target)]
            blocks.append(self._nester.do(target))
            source = target

    def _only_follows(self, step: StepRef, passed: set[StepRef]) -> bool:
        """Whether it needs no case of its own. Each `try` would indent all the rest."""
        sources = self._topology.sources[step]
        return (
            not (step.is_end or step.has_error_route)
            and passed.issuperset(sources)
            and all(self._graph.exits[s].on_error is not step for s in sources)
        )

    def _way(
        self, source: StepRef, targets: list[StepRef], known: int
    ) -> tuple[list[Block], StepRef | None]:
        """To the one target, or through parallel branches to where they join."""
        if not targets[1:]:
            return [], targets[0]
        block, join = self._nester.parallel(source, targets, known, depth=0)
        return [block], join

    def _go(self, last: StepRef | None, target: StepRef | None) -> Block:
        if target is None:
            return Unreachable()
        if target.is_end and self._breaks:
            self._has_broken = True
            return Jump("break")
        if target.is_end:
            return Jump("return", last)
        self._onward.append(target)
        return Goto(target)

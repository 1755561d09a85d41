"""Nests a graph, if that can be done with each step written once and no extra waiting."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, replace

from flowc.codegen.structure.arms import (
    branch_of,
    exclusive_groups,
    guard_of,
    join_across_empty,
)
from flowc.codegen.structure.blocks import (
    Arm,
    Attempt,
    Block,
    Branch,
    Do,
    DoesNotNest,
    Finish,
    Jump,
    Loop,
    Parallel,
    ParallelBranch,
    Unreachable,
)
from flowc.codegen.structure.forks import parts_and_join
from flowc.ir.bdd import TRUE
from flowc.ir.expressions import Expr, Vars, Visits
from flowc.ir.graph import Graph
from flowc.ir.operations import const
from flowc.ir.step_ref import StepRef

MAX_DEPTH = 10


@dataclass(frozen=True)
class _Around:
    """Where each way of leaving the current block leads."""

    on_falling: StepRef | None = None
    on_return: StepRef | None = None
    on_continue: StepRef | None = None
    on_break: StepRef | None = None
    depth: int = 0

    def inside(self, on_falling: StepRef | None) -> _Around:
        if self.depth == MAX_DEPTH:
            raise DoesNotNest
        return replace(self, on_falling=on_falling, depth=self.depth + 1)

    @property
    def jumps(self) -> tuple[StepRef | None, ...]:
        return (self.on_continue, self.on_break, self.on_return)


def nest(graph: Graph, one_return: bool) -> list[Block] | None:
    """`one_return` prefers a single `return`, for a result that is long to write."""
    topology = graph.topology
    if any(cycle.is_irreducible for cycle in topology.cycles):
        return None
    try:
        first = topology.targets[topology.start]
        return Nester(graph).function(
            topology.start, first, TRUE, topology.end, 0, one_return
        )
    except DoesNotNest:
        return None


class Nester:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._topology = graph.topology
        self._bdd = graph.bdd
        self._written: dict[StepRef, None] = {}

    def function(
        self,
        source: StepRef,
        targets: list[StepRef],
        known: int,
        end: StepRef,
        depth: int,
        one_return: bool,
    ) -> list[Block]:
        if one_return:
            written = len(self._written)
            try:
                around = _Around(depth=depth).inside(end)
                return [*self._sequence(source, targets, known, around), Jump("return")]
            except DoesNotNest:
                while len(self._written) > written:
                    self._written.popitem()
        return self._sequence(
            source, targets, known, _Around(on_return=end, depth=depth).inside(None)
        )

    def _sequence(
        self, source: StepRef, targets: list[StepRef], known: int, around: _Around
    ) -> list[Block]:
        """From `source` having led to some of `targets`, under the condition `known`."""
        blocks: list[Block] = []
        last: StepRef | None = source
        while True:
            target: StepRef | None = targets[0]
            if len(targets) > 1:
                block, target = self._split(source, targets, known, around)
                blocks.append(block)
                if isinstance(block, Parallel) and target is None:
                    blocks.append(Unreachable())
                last = None
            while target and self._starts_loop(target, around):
                block, target = self._loop(target, around)
                blocks.append(block)
                last = None
            if target is None or target is around.on_falling:
                return blocks
            if target is around.on_return:
                return [*blocks, Jump("return", last)]
            if target in around.jumps:
                return [
                    *blocks,
                    Jump("continue" if target is around.on_continue else "break"),
                ]
            if target.ends:
                return [*blocks, self.finish(target)]
            block, targets = self._step(target, around)
            blocks.append(block)
            if not targets:
                return blocks
            source, known = target, TRUE
            last = None if target.has_error_route else target

    def _step(self, step: StepRef, around: _Around) -> tuple[Block, list[StepRef]]:
        """Its block, and the steps that may follow that."""
        do = self.do(step)
        exits = self._graph.exits[step]
        if exits.on_error is None:
            return do, exits.targets
        ways = [[exits.on_error], exits.targets]
        after, longest = self._meeting(ways, around, around.jumps)
        if after is None and around.on_falling in (None, *around.jumps):
            longest = None if exits.targets[0] in around.jumps else 1
        if after is None and longest is not None and len(ways[longest]) == 1:
            after = ways[longest][0]
        inside = around.inside(after)
        # To Python's limit on nesting, an `except` counts twice.
        on_error = self._sequence(step, ways[0], TRUE, inside.inside(after))
        on_success = self._sequence(step, ways[1], TRUE, inside)
        return Attempt(do, on_error, on_success), [after] if after else []

    def finish(self, step: StepRef) -> Finish:
        return Finish(self.do(step).step)

    def do(self, step: StepRef) -> Do:
        if step in self._written or step is self._topology.end:
            raise DoesNotNest
        self._written[step] = None
        return Do(step)

    def _starts_loop(self, step: StepRef, around: _Around) -> bool:
        cycle = self._topology.innermost.get(step)
        return bool(
            cycle
            and step in cycle.entries
            and step not in (around.on_falling, *around.jumps)
        )

    def _loop(self, head: StepRef, around: _Around) -> tuple[Block, StepRef | None]:
        topology = self._topology
        if topology.innermost[head].is_irreducible:
            raise DoesNotNest
        members = topology.in_order(topology.innermost[head].members)
        ways_out = [
            [
                t
                for t in topology.targets[s]
                if t not in topology.innermost[head].members
            ]
            for s in members
        ]
        ways_out = [
            group for s, out in zip(members, ways_out) for group in self._groups(s, out)
        ]
        after, longest = self._meeting(ways_out, around, (around.on_return,))
        if after is None and longest is not None and len(ways_out[longest]) == 1:
            after = ways_out[longest][0]
        inside = replace(around.inside(head), on_continue=head, on_break=after)
        first, targets = self._step(head, inside)
        rest = self._sequence(head, targets, TRUE, inside) if targets else []
        return Loop([first, *rest]), after

    def _groups(self, source: StepRef, targets: list[StepRef]) -> list[list[StepRef]]:
        exits = self._graph.exits[source]
        if exits.choices and not exits.edges:
            return [[target] for target in targets]
        by_edges = [target for target in targets if target in exits.leads]
        on_error = [[target] for target in targets if target not in exits.leads]
        return [*exclusive_groups(by_edges, exits, self._bdd), *on_error]

    def _ready_ends(self, source: StepRef, targets: list[StepRef]) -> list[StepRef]:
        """The targets that end the run before the others start, if an `if` can tell."""
        topology, exits = self._topology, self._graph.exits[source]
        ends = sorted((t for t in targets if t.ends), key=topology.precedence)
        is_plain = all(guard_of([end], exits) for end in ends) and not any(
            topology.waits_for(end, other) for end in ends for other in targets
        )
        return ends if is_plain else []

    def branch(self, source: StepRef, targets: list[StepRef]) -> Branch | None:
        """The choice among the targets, with empty arms; None if all may be led to."""
        exits = self._graph.exits[source]
        if exits.choices:
            if exits.edges or len(exits.choices) > 1:
                raise DoesNotNest
            return branch_of(exits.choices[0], exits, self._bdd)
        ends = self._ready_ends(source, targets)
        groups = self._groups(source, [t for t in targets if t not in ends])
        groups.sort(key=lambda group: group == [self._topology.end])
        if len(groups := [*([end] for end in ends), *groups]) == 1:
            return None
        arms = [Arm(guard_of(group, exits), group) for group in groups]
        arms[-1].condition = None
        return Branch(source, arms)

    def _split(
        self, source: StepRef, targets: list[StepRef], known: int, around: _Around
    ) -> tuple[Block, StepRef | None]:
        exits = self._graph.exits[source]
        if (branch := self.branch(source, targets)) is None:
            return self.parallel(source, targets, known, around.depth)
        ways = [arm.targets for arm in branch.arms]
        after, longest = self._meeting(ways, around, around.jumps)
        at_once = sum(way[0] in around.jumps or self._is_leaf(way[0]) for way in ways)
        if (
            after is None
            and longest is not None
            and len(ways[longest]) == 1
            and len(ways) - 1 <= max(at_once, 1)
        ):
            after = ways[longest][0]
        for arm in branch.arms:
            taken = self._bdd.any(exits.leads[target] for target in arm.targets)
            arm.body = self._sequence(source, arm.targets, taken, around.inside(after))
        if not branch.choice:
            join_across_empty(branch.arms)
        return branch, after

    def _is_leaf(self, step: StepRef) -> bool:
        """Whether it ends the run, and only one edge leads to it."""
        if not step.ends or len(sources := self._topology.sources[step]) > 1:
            return False
        exits = self._graph.exits[sources[0]]
        edges = (*exits.edges, *(e for choice in exits.choices for e in choice.edges))
        return [exits.on_error, *(edge.target for edge in edges)].count(step) == 1

    def _meeting(
        self,
        ways: list[list[StepRef]],
        around: _Around,
        jumps: tuple[StepRef | None, ...],
    ) -> tuple[StepRef | None, int | None]:
        """Where two of the ways first meet; or else which goes on when all others have jumped."""
        index = self._topology.index
        owners: dict[StepRef, set[int]] = {}
        heap: list[tuple[int, StepRef]] = []
        falls: StepRef | None = None

        def reach(step: StepRef, way: int) -> None:
            nonlocal falls
            if step is around.on_falling or (
                step in around.jumps and step not in jumps
            ):
                falls = step
            elif step not in jumps and not self._is_leaf(step):
                if step not in owners:
                    heapq.heappush(heap, (index[step], step))
                owners.setdefault(step, set()).add(way)

        for way, targets in enumerate(ways):
            for target in targets:
                reach(target, way)
        while heap:
            step = heap[0][1]
            if len(owners[step]) > 1:
                return step, None
            if len(heap) == 1 and falls is None:
                return None, min(owners[step])
            heapq.heappop(heap)
            (way,) = owners.pop(step)
            for target in self._topology.targets[step]:
                if index[target] > index[step] or target in (
                    around.on_falling,
                    *around.jumps,
                ):
                    reach(target, way)
        return falls, None

    def parallel(
        self, fork: StepRef, targets: list[StepRef], known: int, depth: int
    ) -> tuple[Block, StepRef | None]:
        exits = self._graph.exits[fork]
        parts, join = parts_and_join(targets, self._topology)

        def guard(firsts: list[StepRef]) -> tuple[Expr | None, int]:
            taken = self._bdd.any(exits.leads[first] for first in firsts)
            return (
                None if self._bdd.implies(known, taken) else guard_of(firsts, exits)
            ), taken

        if len(parts) == 1 and join not in targets:
            raise DoesNotNest
        branches = []
        for firsts, steps in parts:
            # Such a branch tests its guards once the others have begun to change these.
            if len(firsts) > 1 and any(
                isinstance(e, Visits | Vars)
                for when in exits.conditions
                for e in when.walk()
            ):
                raise DoesNotNest
            when, taken = guard(firsts)
            body = self.function(
                fork,
                firsts,
                self._bdd.both(known, taken),
                join or self._topology.end,
                depth,
                True,
            )
            branches.append(ParallelBranch(when, steps, body))
        direct = (guard([join])[0] or const(True)) if join and join in targets else None
        return Parallel(branches, direct), join

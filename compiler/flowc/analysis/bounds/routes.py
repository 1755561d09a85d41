"""Adds up a graph's steps, counting only one of several routes that exclude each other.

Each step is counted under the nearest one that every path to it passes through, so one
that several routes lead to is counted once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import TypeVar

from flowc.analysis.bounds.bound import Spend
from flowc.analysis.bounds.loops import Loops
from flowc.ir.bdd import TRUE
from flowc.ir.graph import Graph
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Cycle

T = TypeVar("T")
Node = StepRef | Cycle
"""Seen from outside, a loop is one node."""


class Routes:
    def __init__(self, graph: Graph, loops: Loops) -> None:
        self._graph = graph
        self._bdd = graph.bdd
        self._loops = loops
        self._topology = graph.topology
        self._ended = self._bdd.all(-loops.repeating(c) for c in self._topology.cycles)

    def most(self, visit: Mapping[StepRef, Spend], loop: Cycle | None = None) -> Spend:
        """Of a whole run, or of all the passes of a loop."""
        if loop is None:
            return self._most_in_a_pass(visit, None, TRUE)
        members = self._topology.in_order(loop.members)
        apart = sum((visit[s] * self._loops.visits(s) for s in members), Spend())
        if loop.is_irreducible or loop.outer:
            return apart
        again = self._loops.repeating(loop)
        earlier = self._most_in_a_pass(visit, loop, again)
        last = self._most_in_a_pass(visit, loop, -again)
        return apart.within(earlier * self._loops.most_repeats(loop) + last)

    def fewest(self, visit: Mapping[StepRef, int], given: int) -> int:
        """In a run that meets the condition."""
        bdd, loops = self._bdd, self._loops

        def in_a_pass(loop: Cycle | None, condition: int) -> int:
            def own(node: Node) -> int:
                if not isinstance(node, Cycle):
                    return visit.get(node, 0)
                if node.is_irreducible:
                    return min(visit[entry] for entry in node.entries)
                again = loops.repeating(node)
                count = loops.fewest_repeats(node)
                earlier = count and count * in_a_pass(node, again)
                return earlier + in_a_pass(node, bdd.both(condition, -again))

            def among(node: Node, group: list[Node], found: list[int]) -> int:
                here = bdd.both(self._runs(node), condition)
                is_sure = bdd.implies(here, bdd.any(map(self._runs, group)))
                return min(found) if is_sure else 0

            return self._fold(loop, condition, own, among, int.__add__)

        return in_a_pass(None, bdd.both(self._ended, given))

    def fewest_visits(self, step: StepRef, given: int) -> int:
        """In a run that meets the condition."""
        bdd, loops, runs = self._bdd, self._loops, self._graph.runs[step]
        if not bdd.implies(bdd.both(self._ended, given), runs):
            return 0
        loop = self._topology.innermost.get(step)
        if (
            loop
            and not loop.is_irreducible
            and bdd.implies(loops.repeating(loop), runs)
        ):
            return 1 + loops.fewest_repeats(loop)
        return 1

    def _most_in_a_pass(
        self, visit: Mapping[StepRef, Spend], loop: Cycle | None, condition: int
    ) -> Spend:
        def own(node: Node) -> Spend:
            if isinstance(node, Cycle):
                return self.most(visit, node)
            return visit.get(node, Spend())

        def among(node: Node, group: list[Node], found: list[Spend]) -> Spend:
            return reduce(Spend.or_else, found)

        return self._fold(loop, condition, own, among, Spend.__add__)

    def _fold(
        self,
        loop: Cycle | None,
        condition: int,
        own: Callable[[Node], T],
        among: Callable[[Node, list[Node], list[T]], T],
        add: Callable[[T, T], T],
    ) -> T:
        """Works from the last node back to the first, over those that can run."""
        nodes, below = self._dominator_tree(loop)
        found: dict[Node, T] = {}
        for node in reversed(nodes):
            value = own(node)
            possible = (
                n for n in below[node] if self._bdd.overlap(self._runs(n), condition)
            )
            for group in self._alternatives(possible, condition):
                value = add(value, among(node, group, [found[n] for n in group]))
            found[node] = value
        return found[nodes[0]]

    def _alternatives(self, nodes: Iterable[Node], condition: int) -> list[list[Node]]:
        """Groups in each of which at most one node runs."""
        bdd = self._bdd
        groups: list[list[Node]] = []
        covered: list[int] = []
        for node in nodes:
            runs = bdd.both(self._runs(node), condition)
            for index, others in enumerate(covered):
                if not bdd.overlap(others, runs):
                    groups[index].append(node)
                    covered[index] = bdd.any([others, runs])
                    break
            else:
                groups.append([node])
                covered.append(runs)
        return groups

    def _dominator_tree(
        self, loop: Cycle | None
    ) -> tuple[list[Node], Mapping[Node, list[Node]]]:
        topology = self._topology
        steps = topology.in_order(loop.members) if loop else None
        nodes = list(
            dict.fromkeys(self._node(s, loop) for s in steps or topology.order)
        )
        if loop is None:
            nodes.sort(key=lambda node: node is not topology.start)
        ranks = {node: rank for rank, node in enumerate(nodes)}
        above: dict[Node, Node] = {}
        below: defaultdict[Node, list[Node]] = defaultdict(list)

        def common(one: Node, other: Node) -> Node:
            while one is not other:
                if ranks[one] > ranks[other]:
                    one = above[one]
                else:
                    other = above[other]
            return one

        for node in nodes[1:]:
            sources = [self._node(s, loop) for s, _ in self._ways_in(node)]
            above[node] = reduce(common, sources or nodes[:1])
            below[above[node]].append(node)
        return nodes, below

    def _node(self, step: StepRef, loop: Cycle | None) -> Node:
        around = (c for c in self._topology.around(step) if c.outer is loop)
        return next(around, step)

    def _ways_in(self, node: Node) -> Iterator[tuple[StepRef, StepRef]]:
        for entry in node.entries if isinstance(node, Cycle) else [node]:
            yield from ((s, entry) for s in self._topology.forward_sources(entry))

    def _runs(self, node: Node) -> int:
        if isinstance(node, Cycle):
            return self._bdd.any(self._graph.taken[arc] for arc in self._ways_in(node))
        return self._graph.runs[node]

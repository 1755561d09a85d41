"""What an agent of a graph can be shown, where it has no `prompt`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from flowc.analysis.bounds.bound import ONE, ZERO, Bound
from flowc.analysis.bounds.loops import Loops
from flowc.analysis.bounds.sizes import Sizes
from flowc.analysis.bounds.turns import Entries, Shown, Turns
from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent

_LABEL_TOKENS = 8


class Histories:
    def __init__(
        self, spec: Spec, graph: Graph, loops: Loops, sizes: Sizes, turns: Turns
    ) -> None:
        self._spec = spec
        self._graph = graph
        self._topology = graph.topology
        self._loops = loops
        self._sizes = sizes
        self._turns = turns

    def shown_to(self, agent: Agent) -> Shown:
        here, sizes = agent.ref, self._sizes
        task = sizes.task() + (sizes.given_to(agent) if agent.for_each else ZERO)
        direct = self._sources(here)
        newest = [Entries(ONE, self._size(step)) for step in direct]
        recent = list(self._upstream(here, self._trims))
        trimmers = [step for step in recent if self._trims(step)]
        # What came directly before one of those went whole, and is still to be fitted.
        whole = [source for step in trimmers for source in self._sources(step)]
        older = [Entries(ONE, self._size(step)) for step in whole]
        is_only_newest = self._only_newest(here, recent)
        for step in recent:
            if count := self._since_a_trim(step) - is_only_newest(step):
                older.append(Entries(Bound(count), self._size(step)))
        return Shown(task, newest, older, self._kept(trimmers))

    def _kept(self, trimmers: list[StepRef]) -> Entries:
        """What those agents can have left of their own histories."""
        count = tokens = ZERO
        for trimmer in trimmers:
            own = own_tokens = ZERO
            recent = self._sources(trimmer)
            for step in self._upstream(trimmer, lambda _: False):
                visits = self._loops.visits(step) - (recent == [step])
                own, own_tokens = own + visits, own_tokens + self._size(step) * visits
                if own.value > self._turns.window:
                    own_tokens = Bound(self._turns.tokens)
                    break
            count += own.at_most(self._turns.window + 1)
            tokens += own_tokens.at_most(self._turns.tokens)
        return Entries(count, tokens)

    def _only_newest(
        self, here: StepRef, recent: list[StepRef]
    ) -> Callable[[StepRef], bool]:
        """Whether a step's latest answer, if it is there at all, comes directly before."""
        direct = self._sources(here)
        indirect = {s for r in recent if not self._trims(r) for s in self._sources(r)}
        return lambda step: step in direct and step not in indirect

    def _since_a_trim(self, step: StepRef) -> int:
        """How many of the step's answers can have come since the history was fitted."""
        graph, bdd = self._graph, self._graph.bdd
        if self._trims(step):
            return 1
        for cycle in self._topology.around(step):
            again = self._loops.repeating(cycle)
            trims = (s for s in cycle.members if self._trims(s))
            is_trimmed = any(bdd.implies(again, graph.runs[s]) for s in trims)
            if cycle.is_irreducible or graph.has_joins or not is_trimmed:
                return self._loops.visits(step)
        return 1

    def _trims(self, ref: StepRef) -> bool:
        """Whether the steps after it start from a history that fits the budget."""
        step = self._spec.steps[ref.name]
        is_plain = not (step.for_each or ref.is_failure_handled)
        return isinstance(step, Agent) and step.prompt is None and is_plain

    def _upstream(
        self, step: StepRef, is_last: Callable[[StepRef], bool]
    ) -> Iterator[StepRef]:
        seen = set[StepRef]()
        waiting = self._sources(step)
        while waiting:
            if (found := waiting.pop()) not in seen:
                seen.add(found)
                yield found
                waiting += [] if is_last(found) else self._sources(found)

    def _sources(self, step: StepRef) -> list[StepRef]:
        return [s for s in self._topology.sources[step] if not s.is_start]

    def _size(self, step: StepRef) -> Bound:
        return self._sizes.value(step) + len(step.name.encode()) + _LABEL_TOKENS

"""A graph as blocks, and how values pass between its steps."""

from __future__ import annotations

from flowc.codegen.structure.blocks import Block, Do, Jump
from flowc.codegen.structure.flat import FlatStep, flatten
from flowc.codegen.structure.nesting import nest
from flowc.ir.expressions import Expr, Previous, StepValue, Task, Variable
from flowc.ir.graph import Graph
from flowc.ir.operations import value_of
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef


class Plan:
    def __init__(self, spec: Spec, graph: Graph) -> None:
        self.spec, self.graph = spec, graph
        self.returns_last = not (spec.output or spec.output_from or graph.aggregation)
        """Whether the result is the value of the step that ran last."""
        self.nested = nest(graph, one_return=not self.returns_last)
        self.flat: dict[StepRef, FlatStep] = {}
        """For the graph executor, if it does not nest."""
        self.feeds: dict[StepRef, list[Previous]] = {}
        """Where nothing runs in parallel, each step assigns the `previous` of those after it."""
        topology = graph.topology
        if self.nested:
            self.bodies = [self.nested]
        else:
            self.flat = {step: flatten(step, graph) for step in topology.order[1:-1]}
            self.bodies = [
                *(one.blocks for one in self.flat.values()),
                [Jump("return")],
            ]
        self._assigns_previous = bool(self.nested) and not (
            graph.has_joins or graph.aggregation
        )
        for step in topology.order[1:] if self._assigns_previous else ():
            if isinstance(previous := self._previous(step), Previous):
                for source in topology.sources[step]:
                    self.feeds.setdefault(source, []).append(previous)

    def _previous(self, step: StepRef) -> Expr:
        return self.graph.last if step.is_end else self.spec.steps[step.name].previous

    def assigned_by(self, step: StepRef) -> list[Variable]:
        return [*self.feeds.get(step, ()), StepValue(step)]

    def fetched(self, step: StepRef) -> Previous | None:
        """The step's `previous`, if only the runtime has it."""
        previous = self._previous(step)
        if isinstance(previous, Previous) and not self._assigns_previous:
            return previous
        return None

    def may_be_none(self, previous: Previous) -> bool:
        sources = self.graph.topology.sources[previous.at]
        return not previous.is_join and any(source.may_fail for source in sources)

    def may_be_task(self, name: Expr) -> bool:
        if isinstance(name, Previous):
            return name.at in self.graph.topology.targets[self.spec.start]
        return isinstance(name, Task)

    def result(self, last: StepRef | None) -> Expr | None:
        """What a `return` gives after `last`; None if it needs none of the variables."""
        if not self.returns_last:
            return self.spec.output
        return value_of(last) if last else self.graph.last

    def is_tail(self, block: Block, following: Block) -> bool:
        """Whether the flow returns what this call gives."""
        match block, following:
            case Do(step), Jump("return", last):
                return self.returns_last and last is step and not step.may_fail
        return False

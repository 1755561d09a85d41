"""A graph as blocks, and how values pass between its steps."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from flowc.codegen.definedness import Defined, reads
from flowc.codegen.structure.blocks import Block, Do, Jump, Parallel, Unreachable, walk
from flowc.codegen.structure.flat import FlatStep, flatten
from flowc.codegen.structure.machine import state_machine
from flowc.codegen.structure.nesting import nest
from flowc.ir.bdd import TRUE
from flowc.ir.expressions import (
    Attribute,
    Conditional,
    Default,
    Expr,
    IsDefined,
    Previous,
    Result,
    StepValue,
    Task,
    Variable,
)
from flowc.ir.graph import Graph
from flowc.ir.operations import root_of, value_of
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import map_expressions
from flowc.ir.types import ByName

_MOST_REPEATED = 3
"""The size of a result that is short enough to write at each `return`."""
_MOST_IN_ALL_RETURNS = 2000
"""Past this, a state machine's one `return` keeps the module from growing as a square."""


class Plan:
    def __init__(self, spec: Spec, graph: Graph) -> None:
        self.spec = spec
        self.graph = graph
        self.steps = {
            step.ref: (
                map_expressions(step, self._without_joins)
                if isinstance(step.previous, Previous)
                else step
            )
            for step in spec.steps.values()
        }
        self.output = spec.output and self._without_joins(spec.output)
        self.returns_last = not (spec.output or spec.output_from or graph.aggregation)
        """Whether the result is the value of the step that ran last."""
        self.blocks = self._structure()
        self.flat: dict[StepRef, FlatStep] = {}
        """For the graph executor, if there are no blocks."""
        self.feeds: dict[StepRef, list[Previous]] = {}
        """Within one function, each step assigns the `previous` of those after it."""
        self._fed: set[Previous] = set()
        if self.blocks:
            self.bodies = [self.blocks]
            self._find_feeds(self.blocks)
        else:
            steps = graph.topology.order[1:-1]
            self.flat = {step: flatten(step, graph) for step in steps}
            last: Block = Jump("return") if self.sources(spec.end) else Unreachable()
            self.bodies = [*(s.blocks for s in self.flat.values()), [last]]
        self.shares_ending = self._is_ending_repeated()
        """Whether each `return` calls one function for the result."""

    def _structure(self) -> list[Block] | None:
        one_return = not self.returns_last
        nested = nest(self.graph, one_return)
        width = self.output.size if self.output else len(self.spec.output_from)
        if nested and _returns(nested) * width <= max(width, _MOST_IN_ALL_RETURNS):
            return nested
        return state_machine(self.graph, one_return) or nested

    def _without_joins(self, expr: Expr) -> Expr:
        """At a join, `previous.Writer` is mostly just `Writer`."""
        match expr:
            case Attribute(Previous(at, ByName(optional=optional), True), name):
                source = self.spec.steps[name].ref
                if name not in optional or not self.may_be_stale(source, at):
                    return StepValue(source)
        return expr.map_operands(self._without_joins)

    def may_be_stale(self, source: StepRef, join: StepRef) -> bool:
        """Whether it can have a value without having led to the join in this pass."""
        looped = self.graph.topology.innermost
        is_guarded = self.graph.exits[source].leads.get(join) != TRUE
        return is_guarded or source in looped or join in looped

    def _find_feeds(self, blocks: list[Block]) -> None:
        functions: dict[StepRef, object] = {}
        for block in walk(blocks):
            for branch in block.branches if isinstance(block, Parallel) else ():
                functions |= dict.fromkeys(branch.steps, branch)
        topology = self.graph.topology
        for step in topology.order[1:]:
            previous = self._previous(step)
            sources = topology.sources[step]
            if (
                isinstance(previous, Previous)
                and not previous.is_join
                and all(functions.get(s) is functions.get(step) for s in sources)
            ):
                self._fed.add(previous)
                for source in sources:
                    self.feeds.setdefault(source, []).append(previous)

    def _is_ending_repeated(self) -> bool:
        if self.returns_last or _returns(self.bodies[-1]) < 2:
            return False
        return (
            self.output is None
            or self.output.size > _MOST_REPEATED
            or bool(self.fetched(self.spec.end, [self.output], Defined()))
        )

    def _previous(self, step: StepRef) -> Expr:
        return self.graph.last if step.is_end else self.steps[step].previous

    def assigned_by(self, step: StepRef) -> list[Variable]:
        return [*self.feeds.get(step, ()), StepValue(step)]

    def fetched(
        self, step: StepRef, exprs: Iterable[Expr], defined: Defined
    ) -> Previous | None:
        """The step's `previous`, if these read it and it must first be put together."""
        previous = self._previous(step)
        if not isinstance(previous, Previous) or previous in self._fed:
            return None
        defined = defined.assigned(previous, not self.may_be_none(previous))
        names = (name for expr in exprs for name, _ in reads(expr, defined))
        return previous if previous in names else None

    def sources(self, step: StepRef) -> list[StepRef]:
        return self.graph.topology.sources[step]

    def may_be_none(self, previous: Previous) -> bool:
        sources = self.sources(previous.at)
        return not previous.is_join and any(
            source.may_be_undefined or self.graph.exits[source].on_error is previous.at
            for source in sources
        )

    def may_be_task(self, name: Expr) -> bool:
        if isinstance(name, Previous):
            return name.at in self.graph.topology.targets[self.spec.start]
        return isinstance(name, Task)

    @property
    def output_steps(self) -> list[StepRef]:
        """Those under `outputFrom` that can run."""
        return [s for s in self.spec.output_from if s in self.graph.topology.index]

    def result(self, last: StepRef | None, defined: Defined) -> list[Expr]:
        """All that a `return` after `last` reads."""
        if self.returns_last:
            return [value_of(last) if last else self.graph.last]
        steps = self.output_steps
        if self.aggregates(defined):
            steps = self.sources(self.spec.end)
        output = self._after(last, self.output) if last and self.output else self.output
        return [*map(value_of, steps), *filter(None, [output])]

    def _after(self, last: StepRef, expr: Expr) -> Expr:
        """Without the guards for steps that cannot have run when `last` ends the flow."""
        topology = self.graph.topology

        def is_absent(value: Expr) -> bool:
            if not isinstance(name := root_of(value), StepValue) or name.step is last:
                return False
            return name.step in topology.index and not (
                topology.waits_for(last, name.step)
                or topology.share_a_cycle(last, name.step)
            )

        match expr:
            case Default(value, other) | Conditional(_, IsDefined(value), other) if (
                is_absent(value) and other.type == expr.type
            ):
                return self._after(last, other)
        return expr.map_operands(partial(self._after, last))

    def aggregates(self, defined: Defined) -> bool:
        """Whether the answers are read, or aggregating them can affect the run."""
        strategy = self.graph.aggregation
        if strategy is None or self.spec.output_from:
            return False
        return (
            self.output is None
            or strategy not in ("Collect", "Merge")
            or all(step.may_be_undefined for step in self.sources(self.spec.end))
            or any(isinstance(name, Result) for name, _ in reads(self.output, defined))
        )

    def is_tail(self, block: Block, following: Block) -> bool:
        """Whether the flow returns what this call gives."""
        match block, following:
            case Do(step), Jump("return", last):
                is_plain = not (step.may_be_undefined or step.sets)
                return self.returns_last and last is step and is_plain
        return False


def _returns(blocks: list[Block]) -> int:
    own = walk(blocks, into_parallel=False)
    return sum(isinstance(block, Jump) and block.kind == "return" for block in own)

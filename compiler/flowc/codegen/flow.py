"""The body of a graph workflow's function."""

from __future__ import annotations

from flowc.codegen.classes import Class, Member
from flowc.codegen.code import Code, call, indented, list_of
from flowc.codegen.definedness import reads
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.liveness import liveness
from flowc.codegen.names import pascal
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.plan import Plan
from flowc.codegen.statements import Statements
from flowc.codegen.structure.blocks import Block, Do, Jump
from flowc.codegen.structure.flat import FlatStep
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import Result, StepValue, Task
from flowc.ir.graph import Aggregation, Graph
from flowc.ir.imports import Import
from flowc.ir.step_ref import StepRef


class GraphFlow:
    def __init__(self, unit: Unit, graph: Graph) -> None:
        self._unit, self._graph, self._frame = unit, graph, Frame(unit)
        self._library = unit.module.library
        self._plan = Plan(unit.spec, graph)
        self.live = liveness(self._plan)
        self._frame.rebound = self.live.is_rebound
        self._statements = Statements(
            self._frame, self._plan, self.live, self._leave, self._returns_call
        )

    def write(self) -> list[str]:
        # The plainest names go to the variables that are read first.
        for variable in self.live.read:
            self._frame.name(variable)
        return self._nested(self._plan.nested) if self._plan.nested else self._flat()

    def _nested(self, blocks: list[Block]) -> list[str]:
        statements, opening = self._statements, []
        fed = self._plan.feeds.get(self._unit.spec.start, [])
        if names := statements.assign(fed, surely=True):
            opening = [f"{names[0]} = {self._frame.name(Task())}"]
        lines, _ = statements.write(blocks)
        return [*statements.declarations(), *opening, *lines]

    def _flat(self) -> list[str]:
        topology, unit, frame = self._graph.topology, self._unit, self._frame
        frame.holder = "values."
        lines = [f"graph = {self._library.call('Graph').source}"]
        for step, flat in self._plan.flat.items():
            lines += ["", *self._flat_step(step, flat)]
        frame.narrowing = Narrowing()
        first = unit.step(topology.targets[topology.start][0])
        ending, _ = self._statements.write(self._plan.bodies[-1])
        lines += ["", call("await graph.run", first).source, *ending]
        if shared := [v for v in self.live.read if isinstance(v, StepValue)]:
            name = unit.module.names.claim(f"_{pascal(f'{unit.prefix} values')}")
            members = [
                Member(unit.variable(v), frame.annotation(v, True), "None")
                for v in shared
            ]
            unit.holder = Class(name, "", members)
            lines.insert(0, f"values = {name}()")
        return lines

    def _flat_step(self, step: StepRef, flat: FlatStep) -> list[str]:
        unit, steps = self._unit, f"list[{self._library.name('Step')}]"
        after = [
            unit.step(s) for s in self._graph.topology.after[step] if not s.is_start
        ]
        keywords = {"after": list_of(after)} if after else {}
        decorator = call("@graph.step", unit.step(step), keywords=keywords)
        header = f"async def {unit.function_name(step.name)}() -> {steps}:"
        self._frame.narrowing = Narrowing()
        lines, _ = self._statements.write(flat.blocks[:1])
        decided, goes_on = self._statements.write(flat.blocks[1:])
        if goes_on:
            always = list_of(map(unit.step, flat.always)).source
            decided = [f"targets: {steps} = {always}", *decided, "return targets"]
        return [decorator.source, header, *indented([*lines, *decided])]

    def _returns_call(self, block: Do, following: Block) -> bool:
        is_read = StepValue(block.step) in self.live.read
        return self._plan.is_tail(block, following) and not is_read

    def _leave(self, jump: Jump) -> list[str]:
        spec = self._unit.spec
        if spec.output_from:
            annotation = Code(self._unit.module.classes.annotation(spec.result))
            code = self._library.call("cast", annotation, Code("run.outputs()"))
            return [f"return {code.source}"]
        if self._graph.aggregation:
            return self._aggregate(self._graph.aggregation)
        result = self._plan.result(jump.source)
        assert result
        is_last_value = self._plan.returns_last and jump.source
        lines = [] if is_last_value else self._statements.fetch_previous(spec.end)
        return [*lines, f"return {ExpressionWriter(self._frame).value(result).source}"]

    def _aggregate(self, strategy: Aggregation) -> list[str]:
        code = Code("run.answers()")
        if isinstance(strategy, Import):
            code = call("await run.aggregate", self._unit.step(strategy), code)
        elif strategy == "Vote":
            code = call("run.vote", code)
        elif strategy == "Merge":
            code = self._library.call("merge", code)
        return return_result(self._frame, code, is_text=strategy == "Merge")


def return_result(frame: Frame, code: Code, is_text: bool) -> list[str]:
    """Returns what a team or an aggregation gives, or the root `output` made from it."""
    spec = frame.unit.spec
    if spec.output is None and is_text:
        return [f"return {code.source}"]
    output = spec.output or Result(spec.result)
    returned = f"return {ExpressionWriter(frame).value(output).source}"
    for name, _ in reads(output, frame.defined):
        if isinstance(name, Result):
            target = f"{frame.name(name)}: {frame.annotation(name, False)}"
            return [f"{target} = {code.source}", returned]
    return [code.source, returned]

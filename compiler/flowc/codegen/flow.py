"""The body of a graph workflow's function."""

from __future__ import annotations

from flowc.codegen.classes import Class, Member
from flowc.codegen.code import call, indented, list_of
from flowc.codegen.endings import Endings
from flowc.codegen.frame import Frame
from flowc.codegen.liveness import liveness
from flowc.codegen.names import pascal
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.plan import Plan
from flowc.codegen.statements import Statements
from flowc.codegen.structure.blocks import Block, Do
from flowc.codegen.structure.flat import FlatStep
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import StepValue, Task
from flowc.ir.graph import Graph
from flowc.ir.step_ref import StepRef


class GraphFlow:
    def __init__(self, unit: Unit, graph: Graph) -> None:
        self._unit = unit
        self._graph = graph
        self._frame = Frame(unit)
        self._library = unit.module.library
        self._plan = Plan(unit.spec, graph)
        self.live = liveness(self._plan)
        self._frame.rebound = self.live.is_rebound
        endings = Endings(self._frame, self._plan, self.live)
        self._statements = Statements(
            self._frame, self._plan, self.live, endings.write, self._returns_call
        )

    def write(self) -> list[str]:
        # The plainest names go to the variables that are read first.
        for variable in self.live.read:
            self._frame.name(variable)
        return self._blocks(self._plan.blocks) if self._plan.blocks else self._flat()

    def _blocks(self, blocks: list[Block]) -> list[str]:
        statements = self._statements
        task = self._frame.name(Task())
        first = self._plan.feeds.get(self._unit.spec.start, [])
        statements.assign(first, surely=True)
        lines, _ = statements.write(blocks)
        return [*statements.declarations(dict.fromkeys(first, task)), *lines]

    def _flat(self) -> list[str]:
        topology, unit, frame = self._graph.topology, self._unit, self._frame
        frame.holder = "values."
        frame.is_flow = False
        lines = [f"graph = {self._library.call('Graph').source}"]
        for step, flat in self._plan.flat.items():
            lines += ["", *self._flat_step(step, flat)]
        frame.narrowing = Narrowing()
        first = map(unit.step, topology.targets[topology.start])
        ending, _ = self._statements.write(self._plan.bodies[-1])
        lines += ["", call("await graph.run", *first).source, *ending]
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
        unit = self._unit
        steps = f"list[{self._library.name('Step')}]"
        after = [
            unit.step(s) for s in self._graph.topology.after[step] if not s.is_start
        ]
        keywords = {"after": list_of(after)} if after else {}
        decorator = call("@graph.step", unit.step(step), keywords=keywords)
        header = f"async def {unit.function_name(step.name)}() -> {steps}:"
        self._frame.narrowing = Narrowing()
        lines, _ = self._statements.write(flat.blocks[:1])
        decided, goes_on = self._statements.write(flat.blocks[1:])
        if goes_on and not step.ends:
            always = list_of(map(unit.step, flat.always)).source
            decided = [f"targets: {steps} = {always}", *decided, "return targets"]
        return [decorator.source, header, *indented([*lines, *decided])]

    def _returns_call(self, block: Do, following: Block) -> bool:
        is_read = StepValue(block.step) in self.live.read
        return self._plan.is_tail(block, following) and not is_read

"""The body of a graph workflow's function."""

from __future__ import annotations

from flowc.analysis.checked import Checked
from flowc.analysis.expressions.scope import value_of
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.model import Step
from flowc.codegen.branches import indented
from flowc.codegen.classes import Class, Member
from flowc.codegen.code import Code, call, list_of
from flowc.codegen.expressions import Expressions
from flowc.codegen.frame import Frame, Usage
from flowc.codegen.names import pascal
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.statements import Statements
from flowc.codegen.structure.blocks import Block, Do, Lead
from flowc.codegen.structure.flat import onward
from flowc.codegen.structure.nesting import nest
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import Expr
from flowc.ir.imports import Import


def graph_body(unit: Unit, paths: Paths) -> list[str]:
    checked = unit.checked
    is_long = (
        checked.output or checked.spec.output_from or checked.spec.kind == "Concurrent"
    )
    blocks = nest(paths, one_return=bool(is_long))
    feeds = _feeds(checked, paths)
    draft, functions = Usage(), len(unit.functions)
    while True:
        body = _Body(unit, paths, draft, not is_long)
        lines = body.nested(blocks, feeds) if blocks else body.flat()
        found = body.frame.usage
        if (found.readers, found.unsure) == (draft.readers, draft.unsure):
            return lines
        draft = found
        del unit.functions[functions:]


def _feeds(checked: Checked, paths: Paths) -> dict[Step, list[Expr]]:
    """Where nothing runs in parallel, each step assigns the `previous` of those after it."""
    feeds: dict[Step, list[Expr]] = {}
    topology = paths.topology
    if checked.spec.kind == "Concurrent" or any(
        map(paths.joined_together, topology.order)
    ):
        return feeds
    for step in topology.order[1:]:
        if (previous := checked.given[step].previous).op == "previous":
            for source in topology.sources[step]:
                feeds.setdefault(source, []).append(previous)
    return feeds


class _Body:
    def __init__(
        self, unit: Unit, paths: Paths, draft: Usage, returns_last: bool
    ) -> None:
        self.frame, self._paths, self._unit = Frame(unit), paths, unit
        self._statements = Statements(
            self.frame, draft, self._leave, returns_last=returns_last
        )

    def nested(self, blocks: list[Block], feeds: dict[Step, list[Expr]]) -> list[str]:
        start, statements = self._paths.topology.start, self._statements
        statements.feeds, opening = feeds, []
        if names := statements.assign(feeds.get(start, []), surely=True):
            opening = [f"{names[0]} = {self.frame.fixed(value_of(start)).source}"]
        lines, _ = statements.write(blocks)
        return [*statements.declarations(), *opening, *lines]

    def flat(self) -> list[str]:
        topology, unit, statements = self._paths.topology, self._unit, self._statements
        self.frame.holder, statements.returns_last = "values.", False
        lines = ["graph = Graph()"]
        for step in topology.order[1:-1]:
            after = [
                unit.step(s) for s in topology.after[step] if s is not topology.start
            ]
            decorator = call(
                "@graph.step",
                unit.step(step),
                keywords={"after": list_of(after)} if after else {},
            )
            header = f"async def {unit.function_name(step, step.name)}() -> list[Step]:"
            lines += ["", decorator.source, header, *indented(self._flat_step(step))]
        self.frame.narrowing = Narrowing()
        first = unit.step(topology.targets[topology.start][0])
        lines += ["", call("await graph.run", first).source, *self._leave(None)]
        shared = [v for v in statements.draft.readers if v.op == "step"]
        if shared:
            name = (
                unit.holder.name
                if unit.holder
                else unit.module.names.claim(f"_{pascal(f'{unit.prefix} values')}")
            )
            members = [
                Member(unit.variable(v), self.frame.annotation(v, True), "None")
                for v in shared
            ]
            unit.holder = Class(name, "", members)
            lines.insert(0, f"values = {name}()")
        return lines

    def _flat_step(self, step: Step) -> list[str]:
        self.frame.narrowing = Narrowing()
        always, branches = onward(step, self._paths)
        lines, _ = self._statements.write([Do(step)])
        decided, goes_on = self._statements.write(
            branches or [Lead(always, is_all=True)]
        )
        if goes_on:
            first = list_of(map(self._unit.step, always)).source
            decided = [f"targets: list[Step] = {first}", *decided, "return targets"]
        return [*lines, *decided]

    def _leave(self, last: Step | None) -> list[str]:
        checked, write = self._unit.checked, Expressions(self.frame)
        end = checked.spec.wiring.end
        if checked.spec.kind == "Concurrent" and not checked.spec.output_from:
            return self._aggregate()
        if checked.spec.output_from:
            return [
                f"return cast({self._unit.module.classes.annotation(checked.result)}, run.outputs())"
            ]
        if checked.output is None and last:
            return [f"return {write.value(value_of(last)).source}"]
        return [
            *self._statements.prepare(end),
            f"return {write.value(checked.output or checked.given[end].previous).source}",
        ]

    def _aggregate(self) -> list[str]:
        unit, strategy = self._unit, self._unit.checked.spec.wiring.aggregation
        code = Code("run.answers()")
        if isinstance(strategy, Import):
            code = call("await run.aggregate", unit.step(strategy), code)
        elif strategy != "Collect":
            code = call(str(strategy).lower(), code)
        return concluded(self.frame, code, is_text=strategy == "Merge")


def concluded(frame: Frame, code: Code, is_text: bool) -> list[str]:
    """Returns what a team or an aggregation gives, or the root `output` made from it."""
    checked = frame.unit.checked
    if checked.output is None and is_text:
        return [f"return {code.source}"]
    output = checked.output or Expr("result", checked.result)
    returned = f"return {Expressions(frame).value(output).source}"
    result = next((v for v in frame.usage.readers if v.op == "result"), None)
    target = (
        f"{frame.name(result)}: {frame.annotation(result, False)} = " if result else ""
    )
    return [f"{target}{code.source}", returned]

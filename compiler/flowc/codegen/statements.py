"""Writes blocks as the statements of one function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from flowc.analysis.expressions.scope import value_of
from flowc.analysis.resolve.model import Step
from flowc.codegen import calls
from flowc.codegen.branches import indented, write_branch
from flowc.codegen.code import list_of
from flowc.codegen.frame import Frame, Usage
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.parallel import write_parallel
from flowc.codegen.structure.blocks import Block, Branch, Do, Jump, Lead, Loop, Parallel
from flowc.ir.expressions import Expr

Leave = Callable[[Step | None], list[str]]
"""Writes a `return`, given the step that ran last if that is known."""


@dataclass
class Statements:
    frame: Frame
    draft: Usage
    """What the last draft found."""
    leave: Leave
    feeds: dict[Step, list[Expr]] = field(default_factory=dict)
    """The `previous` variables that each step's value is assigned to."""
    returns_last: bool = False
    """Whether the function's result is the value of the step that ran last."""
    in_loop: bool = False
    declared: dict[Expr, bool] = field(default_factory=dict)
    """The variables that need an annotation first, and whether each may be None."""
    _breaks: list[Narrowing] = field(default_factory=list)

    def write(self, blocks: list[Block]) -> tuple[list[str], bool]:
        """The lines, and whether control can reach their end."""
        lines: list[str] = []
        goes_on = True
        for block, following in zip(blocks, [*blocks[1:], None]):
            written: list[str]
            match block:
                case Do(step) if (
                    self.returns_last
                    and following == Jump("return", step)
                    and not step.may_fail
                    and value_of(step) not in self.draft.readers
                ):
                    lines += self.prepare(step)
                    code = calls.awaitable(step, self.frame)
                    return [*lines, f"return await {code.source}"], False
                case Do(step):
                    written = self._do(step)
                case Branch():
                    written, goes_on = write_branch(block, self.frame, self.write)
                case Loop():
                    written, goes_on = self._loop(block)
                case Parallel():
                    written = write_parallel(block, self)
                case Lead(targets, is_all):
                    steps = list_of(map(self.frame.unit.step, targets)).source
                    written = [f"return {steps}" if is_all else f"targets += {steps}"]
                    goes_on = not is_all
                case Jump(kind, source):
                    self._breaks += [self.frame.narrowing] * (kind == "break")
                    written = self.leave(source) if kind == "return" else [kind]
                    goes_on = False
            lines += written
        return lines, goes_on

    def inner(self, frame: Frame, leave: Leave) -> Statements:
        """For the function of a parallel branch."""
        return Statements(frame, self.draft, leave, in_loop=self.in_loop)

    def declarations(self, given: tuple[Expr, ...] = ()) -> list[str]:
        frame = self.frame
        return [
            f"{frame.name(variable)}: {frame.annotation(variable, optional)}{' = None' * optional}"
            for variable, optional in self.declared.items()
            if variable not in given
        ]

    def prepare(self, step: Step) -> list[str]:
        """Fetches the step's `previous` from the runtime, if it is read and not assigned."""
        frame, previous = self.frame, self.frame.unit.checked.given[step].previous
        paths = frame.unit.checked.paths
        assert paths
        sources = paths.topology.sources[step]
        if previous.op != "previous" or previous in self.feeds.get(sources[0], ()):
            return []
        source = calls.upstream(previous).source
        optional = source == "run.previous()" and any(s.may_fail for s in sources)
        frame.assign(previous, surely=not optional)
        if previous not in self.draft.readers:
            return []
        name, annotation = frame.name(previous), frame.annotation(previous, optional)
        if step.kind == "end":
            # There may be several ends, and a name can be annotated only once.
            return [f"{name} = cast({annotation}, {source})"]
        return [f"{name}: {annotation} = {source}"]

    def assign(self, variables: list[Expr], surely: bool) -> list[str]:
        """The names of those that are read, noting which need an annotation."""
        names = []
        for variable in variables:
            self.frame.assign(variable, surely)
            if variable in self.draft.readers:
                names.append(self.frame.name(variable))
                if variable in self.draft.unsure or variable.op == "previous":
                    self.declared[variable] = (
                        variable in self.draft.unsure
                        or self.declared.get(variable, False)
                        or not surely
                    )
        return names

    def _do(self, step: Step) -> list[str]:
        lines = self.prepare(step)
        code = calls.awaitable(step, self.frame)
        names = self.assign(
            [*self.feeds.get(step, ()), value_of(step)], not step.may_fail
        )
        return [*lines, " = ".join([*names, f"await {code.source}"])]

    @cached_property
    def _may_become_none(self) -> list[Expr]:
        """A later pass of a loop can undo what the first knew of these."""
        return [v for step, fed in self.feeds.items() if step.may_fail for v in fed]

    def _loop(self, loop: Loop) -> tuple[list[str], bool]:
        outer = (self._breaks, self.in_loop)
        self._breaks, self.in_loop = [], True
        for variable in self._may_become_none:
            self.frame.assign(variable, surely=False)
        lines, _ = self.write(loop.body)
        breaks = self._breaks
        self._breaks, self.in_loop = outer
        self.frame.narrowing = merged(breaks) if breaks else self.frame.narrowing
        return ["while True:", *indented(lines)], bool(breaks)

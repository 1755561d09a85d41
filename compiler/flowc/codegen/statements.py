"""Writes blocks as the statements of one function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import assert_never

from flowc.codegen.branches import write_branch
from flowc.codegen.code import indented, list_of, quoted
from flowc.codegen.frame import Frame
from flowc.codegen.liveness import Liveness
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.parallel import write_parallel
from flowc.codegen.plan import Plan
from flowc.codegen.step_statements import write_attempt, write_finish, write_step
from flowc.codegen.structure.blocks import (
    Attempt,
    Block,
    Branch,
    Do,
    Finish,
    Goto,
    Jump,
    Lead,
    Loop,
    Parallel,
    StateMachine,
    Unreachable,
)
from flowc.ir.expressions import Previous, Variable

Leave = Callable[[Jump], list[str]]
"""Writes a `return`."""


@dataclass
class Statements:
    frame: Frame
    plan: Plan
    live: Liveness
    leave: Leave
    returns_call: Callable[[Do, Block], bool]
    """Whether a call and the `return` after it are written as one."""
    in_loop: bool = False
    declared: dict[Variable, bool] = field(default_factory=dict)
    """The variables that need an annotation first, and whether each may be None."""
    cleared: set[Variable] = field(default_factory=set)
    """Those that are set to None when their step fails."""
    _breaks: list[Narrowing] = field(default_factory=list)
    _gotos: list[Narrowing] = field(default_factory=list)

    def write(self, blocks: Sequence[Block]) -> tuple[list[str], bool]:
        """The lines, and whether control can reach their end."""
        lines: list[str] = []
        goes_on = True
        for block, following in zip(blocks, [*blocks[1:], None]):
            self.frame.defined = self.live.defined_at[block]
            written: list[str]
            match block:
                case Do():
                    is_tail = bool(following and self.returns_call(block, following))
                    written = write_step(block, self, is_tail)
                    goes_on = not is_tail
                case Finish():
                    written = write_finish(block, self)
                    goes_on = False
                case Attempt():
                    written, goes_on = write_attempt(block, self)
                case Unreachable():
                    written = ['raise AssertionError("a branch always ends the run")']
                    goes_on = False
                case Branch():
                    written, goes_on = write_branch(block, self.frame, self.write)
                case Loop():
                    written, goes_on = self._loop(block)
                case Parallel():
                    written = write_parallel(block, self)
                case StateMachine():
                    written, goes_on = self._machine(block)
                case Goto(target):
                    self._gotos.append(self.frame.narrowing)
                    written = [f"step = {quoted(target.name)}"]
                    goes_on = False
                case Lead(targets, is_all):
                    steps = list_of(map(self.frame.unit.step, targets)).source
                    written = [f"return {steps}" if is_all else f"targets += {steps}"]
                    goes_on = not is_all
                case Jump(kind):
                    if kind == "break":
                        self._breaks.append(self.frame.narrowing)
                    written = self.leave(block) if kind == "return" else [kind]
                    lines = _returning_at_once(lines, written)
                    written = []
                    goes_on = False
                case _:
                    assert_never(block)
            lines += written
            if not goes_on:
                break
        return lines, goes_on

    def inner(
        self, frame: Frame, leave: Leave, returns_call: Callable[[Do, Block], bool]
    ) -> Statements:
        """For the function of a parallel branch."""
        return Statements(
            frame, self.plan, self.live, leave, returns_call, self.in_loop
        )

    def declarations(self, values: Mapping[Variable, str]) -> list[str]:
        """`values` are those that some start with."""
        frame, lines = self.frame, []
        for variable, optional in self.declared.items():
            line = f"{frame.name(variable)}: {frame.annotation(variable, optional)}"
            value = values.get(variable, "None" if optional else "")
            lines.append(f"{line} = {value}" if value else line)
        return lines

    def assign(self, variables: Sequence[Variable], surely: bool) -> list[str]:
        """The names of those that are read, noting which need an annotation."""
        live = [variable for variable in variables if variable in self.live.read]
        for variable in live:
            self.frame.assign(variable)
            is_unsure = variable in self.live.unsure
            if is_unsure or isinstance(variable, Previous):
                was_optional = self.declared.get(variable, False)
                self.declared[variable] = is_unsure or was_optional or not surely
        return list(map(self.frame.name, live))

    def _loop(self, loop: Loop) -> tuple[list[str], bool]:
        outer = (self._breaks, self.in_loop)
        self._breaks = []
        self.in_loop = True
        lines, _ = self.write(loop.body)
        breaks = self._breaks
        self._breaks, self.in_loop = outer
        self.frame.narrowing = merged(breaks) if breaks else self.frame.narrowing
        return ["while True:", *indented(lines)], bool(breaks)

    def _machine(self, machine: StateMachine) -> tuple[list[str], bool]:
        opening, _ = self.write(machine.opening)
        if not machine.cases:
            return opening, False
        at_start = merged(self._gotos)
        self.in_loop = True
        cases = []
        for first, body in machine.cases.items():
            self.frame.narrowing = at_start
            cases += [f"case {quoted(first.name)}:", *indented(self.write(body)[0])]
        self.frame.narrowing = merged(self._breaks or [at_start])
        loop = ["while True:", *indented(["match step:", *indented(cases)])]
        return [*opening, *loop], bool(self._breaks)


def _returning_at_once(lines: list[str], ending: list[str]) -> list[str]:
    """Both in turn, without a variable that would be assigned only to be returned."""
    name, _, value = lines[-1].partition(" = await ") if lines else ("", "", "")
    if value and name.isidentifier() and ending == [f"return {name}"]:
        return [*lines[:-1], f"return await {value}"]
    return [*lines, *ending]

"""Finds, before a flow is written, which variables it reads and where they may be None.

That decides which values are assigned at all, which are declared `| None`, and what
the function of a parallel branch is passed and returns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import TypeAlias, assert_never

from flowc.codegen.calls import expressions_read
from flowc.codegen.definedness import Defined, reads
from flowc.codegen.plan import Plan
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
    ParallelBranch,
    StateMachine,
    Unreachable,
    steps_in,
)
from flowc.ir.expressions import (
    Expr,
    Fallible,
    Name,
    Previous,
    StepValue,
    Variable,
    Vars,
)
from flowc.ir.operations import value_of
from flowc.ir.step_ref import StepRef

Nesting: TypeAlias = tuple[ParallelBranch, ...]
"""The parallel branches around a statement, from the outermost."""


@dataclass
class Liveness:
    read: dict[Variable, set[Nesting]] = field(default_factory=dict)
    """The live variables, as they are first read, and where."""
    unsure: dict[Variable, set[Nesting]] = field(default_factory=dict)
    """Where one is read while it may be None."""
    read_in: dict[ParallelBranch, dict[Variable, None]] = field(default_factory=dict)
    defined_at: dict[Block | ParallelBranch, Defined] = field(default_factory=dict)
    defined_after: dict[ParallelBranch, Defined] = field(default_factory=dict)
    fetches: dict[Block, Previous] = field(default_factory=dict)
    """The calls and returns before which a `previous` is put together."""
    looped: set[Variable] = field(default_factory=set)
    """Those that a loop assigns."""
    uses_task: bool = False

    def is_rebound(self, name: Name) -> bool:
        """Whether it is assigned in more than one place, or more than once."""
        return isinstance(name, Previous) or name in self.looped or name in self.unsure


def liveness(plan: Plan) -> Liveness:
    optional: set[Variable] = set()
    while True:
        walk = _Pass(plan, optional)
        for body in plan.bodies:
            walk.function(body)
        if not (more := walk.wrongly_trusted()):
            return walk.found
        optional |= more


class _Pass:
    """Walks forward, with the variables that are surely not None. None is unreachable."""

    def __init__(self, plan: Plan, optional: set[Variable]) -> None:
        self._plan = plan
        self._optional = optional
        self.found = Liveness()
        self._nothing = self._trusted = self._refuted = Defined()
        self._cases: dict[StepRef, Defined] = {}
        """What holds on the ways into each case of a state machine."""
        self._entered: set[StepRef] = set()
        self._endings: dict[Jump, Defined] = {}
        self._nesting: Nesting = ()
        self._breaks: list[Defined] = []
        self._returns: list[Defined] = []

    def function(self, body: Sequence[Block]) -> None:
        defined = self._nothing
        for variable in self._plan.feeds.get(self._plan.spec.start, ()):
            defined = defined.assigned(variable, surely=True)
        self._blocks(body, defined)
        if common := _on_all(list(self._endings.values())):
            first, *others = self._endings
            self._ending(first, common)
            self.found.defined_at |= dict.fromkeys(others, self.found.defined_at[first])

    def wrongly_trusted(self) -> set[Variable]:
        """mypy does not narrow a variable that is declared `| None` by unpacking into
        it, nor from one case to the next. And a later case may lead back without it."""
        found = self.found
        return {
            variable
            for variable in found.read
            if isinstance(variable, Fallible)
            and variable
            in (self._trusted if variable in found.unsure else self._refuted)
        }

    def _blocks(self, blocks: Sequence[Block], defined: Defined) -> Defined | None:
        for block, following in zip(blocks, [*blocks[1:], None]):
            self.found.defined_at[block] = defined
            after = self._block(block, defined)
            if after is None:
                return None
            defined = after
            if following and not self._nesting and self._plan.is_tail(block, following):
                # Its value needs no variable for that.
                self.found.defined_at[following] = defined
                return None
        return defined

    def _block(self, block: Block, defined: Defined) -> Defined | None:
        match block:
            case Do():
                return self._do(block, defined)
            case Finish():
                self._do(block, defined)
                return None
            case Attempt():
                return self._attempt(block, defined)
            case Unreachable():
                return None
            case Branch():
                return self._branch(block, defined)
            case Loop():
                return self._loop(block, defined)
            case Parallel():
                return self._parallel(block, defined)
            case StateMachine():
                return self._machine(block, defined)
            case Goto(target) if target in self._entered:
                self._refuted |= self._cases[target] - defined
                return None
            case Goto(target):
                self._cases[target] = self._cases.get(target, defined) & defined
                return None
            case Lead(is_all=is_all):
                return None if is_all else defined
            case Jump():
                self._jump(block, defined)
                return None
            case _:
                assert_never(block)

    def _read(self, expr: Expr, defined: Defined) -> None:
        found = self.found
        for name, is_defined in reads(expr, defined):
            found.uses_task |= self._plan.may_be_task(name)
            if isinstance(name, Variable):
                found.read.setdefault(name, set()).add(self._nesting)
                if not is_defined:
                    found.unsure.setdefault(name, set()).add(self._nesting)
                for branch in self._nesting:
                    found.read_in[branch][name] = None

    def _read_at(
        self, block: Block, step: StepRef, exprs: list[Expr], defined: Defined
    ) -> Defined:
        plan = self._plan
        if previous := plan.fetched(step, exprs, defined):
            self.found.fetches[block] = previous
            for source in plan.sources(step):
                self._read(value_of(source), defined)
            defined = defined.assigned(previous, not plan.may_be_none(previous))
        self.found.defined_at[block] = defined
        for expr in exprs:
            self._read(expr, defined)
        return defined

    def _do(self, block: Do | Finish, defined: Defined) -> Defined:
        step = self._plan.steps[block.step]
        defined = self._read_at(block, step.ref, expressions_read(step), defined)
        for variable in self._plan.assigned_by(step.ref):
            defined = defined.assigned(variable, not step.ref.may_be_undefined)
        if step.assignments:
            succeeded = defined.assigned(StepValue(step.ref), not step.ref.may_be_null)
            for expr in filter(
                None, [Vars(self._plan.spec.vars), *step.assignments.values()]
            ):
                self._read(expr, succeeded)
        return defined

    def _attempt(self, attempt: Attempt, defined: Defined) -> Defined | None:
        succeeded = self._do(attempt.do, defined)
        for variable in self._plan.assigned_by(attempt.do.step):
            defined = defined.assigned(variable, surely=False)
        ends = (
            self._blocks(attempt.on_error, defined),
            self._blocks(attempt.on_success, succeeded),
        )
        return _on_all([end for end in ends if end is not None])

    def _branch(self, branch: Branch, defined: Defined) -> Defined | None:
        if branch.choice and branch.arms[1:]:
            self._read(value_of(branch.source), defined)
        ends = []
        for arm in branch.arms:
            inside = defined
            if arm.condition and arm is not branch.arms[-1]:
                self._read(arm.condition, defined)
                inside = defined.assuming(arm.condition, True)
                defined = defined.assuming(arm.condition, False)
            ends.append(self._blocks(arm.body, inside))
        return _on_all([end for end in ends if end is not None])

    def _loop(self, loop: Loop, defined: Defined) -> Defined | None:
        # A later pass can undo what the first knew.
        for step in steps_in(loop.body):
            for variable in self._plan.assigned_by(step):
                self.found.looped.add(variable)
                is_unsure = step.may_be_undefined or step.has_error_route
                if is_unsure or variable in self._optional:
                    defined = defined.assigned(variable, surely=False)
        outer = self._breaks
        self._breaks = []
        self._blocks(loop.body, defined)
        breaks = self._breaks
        self._breaks = outer
        return _on_all(breaks)

    def _machine(self, machine: StateMachine, defined: Defined) -> Defined | None:
        self._blocks(machine.opening, defined)
        optional = self._nothing
        for variable in self._optional:
            optional = optional.assigned(variable, surely=True)
        for first, body in machine.cases.items():
            for step in steps_in(body):
                self.found.looped.update(self._plan.assigned_by(step))
            self._entered.add(first)
            self._cases[first] -= optional
            self._trusted |= self._cases[first]
            self._blocks(body, self._cases[first])
        return _on_all(self._breaks)

    def _parallel(self, block: Parallel, before: Defined) -> Defined:
        outer, after = (self._nesting, self._returns), before
        for branch in block.branches:
            inside = before
            if branch.guard:
                self._read(branch.guard, before)
                inside = before.assuming(branch.guard, True)
            self.found.defined_at[branch], self.found.read_in[branch] = inside, {}
            self._nesting = (*self._nesting, branch)
            self._returns = []
            self._blocks(branch.body, inside)
            at_end = _on_all(self._returns) or self._nothing
            self.found.defined_after[branch] = at_end
            self._nesting, self._returns = outer
            for variable in map(StepValue, branch.steps):
                is_set = not branch.guard and variable in at_end
                surely = is_set and variable not in self._optional
                after = after.assigned(variable, surely)
                self._trusted |= self._nothing.assigned(variable, surely)
        if block.direct:
            self._read(block.direct, before)
        return after

    def _jump(self, jump: Jump, defined: Defined) -> None:
        if jump.kind == "break":
            self._breaks.append(defined)
        elif jump.kind == "return" and self._nesting:
            self._returns.append(defined)
        elif jump.kind == "return" and self._plan.shares_ending:
            self._endings[jump] = defined
        elif jump.kind == "return":
            self._ending(jump, defined)

    def _ending(self, jump: Jump, defined: Defined) -> None:
        last = None if self._plan.shares_ending else jump.source
        result = self._plan.result(last, defined)
        self._read_at(jump, self._plan.spec.end, result, defined)


def _on_all(ways: list[Defined]) -> Defined | None:
    return reduce(and_, ways) if ways else None

"""Writes a parallel block. A branch of several steps becomes a function of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from flowc.codegen import calls
from flowc.codegen.code import Code, call, ternary
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.structure.blocks import Block, Do, Jump, Parallel, ParallelBranch
from flowc.codegen.symbols import FunctionDef
from flowc.ir.expressions import Previous, StepValue, Variable

if TYPE_CHECKING:
    from flowc.codegen.statements import Statements

_MOST_TYPED_BRANCHES = 6
"""`Run.parallel` has overloads for this many."""


class _Written(NamedTuple):
    awaitable: Code
    returned: list[StepValue]


def write_parallel(block: Parallel, outer: Statements) -> list[str]:
    frame = outer.frame
    branches = [_guarded(branch, outer) for branch in block.branches]
    write = ExpressionWriter(frame)
    direct = {"direct_edge": write.value(block.direct)} if block.direct else {}
    code = call(
        "await run.parallel", *(one.awaitable for one in branches), keywords=direct
    )
    returned = [variable for one in branches for variable in one.returned]
    for variable in returned:
        frame.assign(variable)
        optional = variable in outer.live.unsure
        if optional or len(branches) > _MOST_TYPED_BRANCHES:
            outer.declared[variable] = optional
    if not returned:
        return [code.source]
    targets = [_packed(one.returned, frame) or "_" for one in branches]
    unpacked = ", ".join(targets) if targets[1:] else f"({targets[0]},)"
    return [f"{unpacked} = {code.source}"]


def _packed(variables: list[StepValue], frame: Frame) -> str:
    names = ", ".join(map(frame.name, variables))
    return f"({names})" if variables[1:] else names


def _guarded(branch: ParallelBranch, outer: Statements) -> _Written:
    frame = outer.frame
    if branch.guard is None:
        return _branch(branch, outer)
    guard = ExpressionWriter(frame).value(branch.guard)
    with frame.scope():
        frame.assume(branch.guard, True)
        awaitable, returned = _branch(branch, outer)
    kept = {"keep": Code(_packed(returned, frame))} if returned else {}
    skip = call("run.skipped", keywords=kept)
    return _Written(ternary(awaitable, guard, skip), returned)


def _branch(branch: ParallelBranch, outer: Statements) -> _Written:
    live = outer.live
    own = dict.fromkeys(map(StepValue, branch.steps))
    first = outer.plan.steps[branch.steps[0]]
    match branch.body:
        case [Do(), Jump()] if calls.is_simple(first) and not first.assignments:
            returned = [variable for variable in own if variable in live.read]
            return _Written(calls.awaitable(first, outer.frame), returned)

    def is_carried(variable: Variable) -> bool:
        """From one pass of a loop to the next."""
        return outer.in_loop and variable in live.unsure

    def is_read_outside(variable: Variable) -> bool:
        return any(branch not in nesting for nesting in live.read.get(variable, ()))

    read = (v for v in live.read_in[branch] if v not in own)
    parameters = [v for v in read if not isinstance(v, Previous)]
    parameters += filter(is_carried, own)
    returned = [v for v in own if is_carried(v) or is_read_outside(v)]
    return _Written(_function(branch, outer, parameters, returned), returned)


def _function(
    branch: ParallelBranch,
    outer: Statements,
    parameters: Sequence[Variable],
    returned: list[StepValue],
) -> Code:
    """Adds the branch's function to the module, and gives its call."""
    live = outer.live
    frame = replace(outer.frame, narrowing=Narrowing(), is_flow=False)
    at_start, at_end = live.defined_at[branch], live.defined_after[branch]

    def leave(jump: Jump) -> list[str]:
        if returned:
            return [f"return {', '.join(map(frame.name, returned))}"]
        return [] if jump is branch.body[-1] else ["return"]

    def returns_call(block: Do, following: Block) -> bool:
        value = StepValue(block.step)
        needs_name = value in live.read_in[branch] and value not in parameters
        is_last = following is branch.body[-1] and isinstance(following, Jump)
        return is_last and returned == [value] and not (needs_name or block.step.sets)

    signature = [f"run: {frame.unit.module.library.name('Run')}"]
    signature += (
        f"{frame.name(v)}: {frame.annotation(v, v not in at_start)}" for v in parameters
    )
    inner = outer.inner(frame, leave, returns_call)
    lines, _ = inner.write(branch.body)
    for variable, optional in list(inner.declared.items()):
        is_unsure_here = any(branch in where for where in live.unsure.get(variable, ()))
        needs_no_none = optional and not is_unsure_here and variable in at_end
        if (needs_no_none and variable not in inner.cleared) or variable in parameters:
            del inner.declared[variable]
    results = ", ".join(frame.annotation(v, v not in at_end) for v in returned)
    result = f"tuple[{results}]" if returned[1:] else results or "None"
    name = frame.unit.function_name(f"{branch.steps[0].name} branch")
    header = f"async def {name}({', '.join(signature)}) -> {result}:"
    frame.unit.functions.append(FunctionDef(header, [*inner.declarations({}), *lines]))
    return call(name, Code("run"), *(Code(frame.name(v)) for v in parameters))

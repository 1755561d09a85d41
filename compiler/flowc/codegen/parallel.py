"""Writes a parallel block. A branch of several steps becomes a function of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from flowc.analysis.expressions.scope import value_of
from flowc.analysis.resolve.model import Step
from flowc.codegen import calls
from flowc.codegen.access import ternary
from flowc.codegen.code import Code, call
from flowc.codegen.expressions import Expressions
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing, merged
from flowc.codegen.structure.blocks import Do, Jump, Parallel, ParallelBranch
from flowc.codegen.symbols import Function
from flowc.ir.expressions import Expr

if TYPE_CHECKING:
    from flowc.codegen.statements import Statements

_MOST_TYPED_BRANCHES = 4
"""`Run.parallel` has overloads for this many."""


class _Written(NamedTuple):
    awaitable: Code
    returned: list[Expr]
    present: int
    """The bits of the variables that are surely not None after it."""


def write_parallel(block: Parallel, outer: Statements) -> list[str]:
    frame = outer.frame
    branches = [_guarded(branch, outer) for branch in block.branches]
    direct = {"direct": Expressions(frame).value(block.direct)} if block.direct else {}
    code = call(
        "await run.parallel",
        *(branch.awaitable for branch in branches),
        keywords=direct,
    )
    is_typed = len(branches) <= _MOST_TYPED_BRANCHES
    for branch, written in zip(block.branches, branches):
        for variable in map(value_of, branch.steps):
            surely = bool(written.present & frame.usage.bit(variable))
            optional = variable in outer.draft.unsure
            # mypy may take a branch's type from the variable, and so not narrow it.
            frame.assign(variable, surely and not optional)
            if variable in written.returned and (optional or not is_typed):
                outer.declared[variable] = optional
    if not any(branch.returned for branch in branches):
        return [code.source]
    targets = [_packed(branch.returned, frame) or "_" for branch in branches]
    unpacked = ", ".join(targets) if targets[1:] else f"({targets[0]},)"
    return [f"{unpacked} = {code.source}"]


def _packed(variables: list[Expr], frame: Frame) -> str:
    names = ", ".join(map(frame.name, variables))
    return f"({names})" if variables[1:] else names


def _guarded(branch: ParallelBranch, outer: Statements) -> _Written:
    if branch.guard is None:
        return _branch(branch, outer)
    write = Expressions(outer.frame)
    guard = write.value(branch.guard)
    with write.given(branch.guard, True):
        awaitable, returned, _ = _branch(branch, outer)
    skip = call("run.skip", Code(_packed(returned, outer.frame) or "None"))
    return _Written(ternary(awaitable, guard, skip), returned, 0)


def _branch(branch: ParallelBranch, outer: Statements) -> _Written:
    frame, draft, first = outer.frame, outer.draft, branch.steps[0]
    own = dict.fromkeys(map(value_of, branch.steps))
    if branch.body == [Do(first), Jump("return")] and calls.is_simple(first, frame):
        present = 0 if first.may_fail else frame.usage.bit(value_of(first))
        return _Written(
            calls.awaitable(first, frame),
            [v for v in own if v in draft.readers],
            present,
        )

    def is_carried(variable: Expr) -> bool:
        """From one pass of a loop to the next."""
        return outer.in_loop and variable in draft.unsure

    def is_read_outside(variable: Expr) -> bool:
        return any(branch not in nesting for nesting in draft.readers.get(variable, ()))

    read = (
        v for v in draft.read_in.get(branch, ()) if v not in own and v.op != "previous"
    )
    returned = [v for v in own if is_carried(v) or is_read_outside(v)]
    return _function(branch, outer, (*read, *filter(is_carried, own)), returned)


def _function(
    branch: ParallelBranch,
    outer: Statements,
    given: tuple[Expr, ...],
    returned: list[Expr],
) -> _Written:
    nesting, narrowing = (*outer.frame.nesting, branch), Narrowing(
        outer.frame.narrowing.present
    )
    frame = replace(outer.frame, nesting=nesting, narrowing=narrowing)
    ends: list[Narrowing] = []

    def annotation(variable: Expr) -> str:
        return frame.annotation(variable, optional=not frame.is_present(variable))

    def leave(_: Step | None) -> list[str]:
        ends.append(frame.narrowing)
        return [f"return {', '.join(map(frame.name, returned))}".strip()]

    parameters = ["run: Run", *(f"{frame.name(v)}: {annotation(v)}" for v in given)]
    inner = outer.inner(frame, leave)
    lines, _ = inner.write(branch.body)
    frame.narrowing = merged(ends)
    for variable, optional in list(inner.declared.items()):
        is_unsure_here = any(
            branch in where for where in outer.draft.unsure.get(variable, ())
        )
        if optional and not is_unsure_here and frame.is_present(variable):
            del inner.declared[variable]
    results = ", ".join(map(annotation, returned))
    result = f"tuple[{results}]" if returned[1:] else results or "None"
    name = frame.unit.function_name(branch, f"{branch.steps[0].name} branch")
    header = f"async def {name}({', '.join(parameters)}) -> {result}:"
    frame.unit.functions.append(
        Function(header, _tidy([*inner.declarations(given), *lines]))
    )
    arguments = (Code(frame.name(variable)) for variable in given)
    return _Written(
        call(name, Code("run"), *arguments), returned, frame.narrowing.present
    )


def _tidy(lines: list[str]) -> list[str]:
    """Leaves out a last bare `return`, and a variable that is only returned."""
    *body, last = lines
    if last == "return":
        return body
    name = last.removeprefix("return ")
    target, _, value = body[-1].partition(" = ")
    is_declared = any(line.startswith(f"{name}:") for line in body)
    if (
        target == name
        and not is_declared
        and not value.startswith("await run.parallel(")
    ):
        return [*body[:-1], f"return {value}"]
    return lines

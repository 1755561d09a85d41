"""A step is read only where it has surely finished, or under a guard."""

from __future__ import annotations

from collections.abc import Iterable

from flowc.analysis.expressions.lookup import GUARD
from flowc.analysis.expressions.scope import Read
from flowc.analysis.graph.guarded_reads import GuardedRead
from flowc.analysis.graph.paths import Paths
from flowc.diagnostics import Problems
from flowc.ir.expressions import StepError
from flowc.ir.operations import value_of
from flowc.ir.step_ref import StepRef


def check_reads(
    reads: list[Read],
    at: StepRef,
    paths: Paths,
    problems: Problems,
    after: bool = False,
) -> None:
    """`after` is for the conditions on the edges that leave `at`."""
    if at not in paths.runs:
        return
    here = "the run ends" if at.is_end else f"`{at.name}` runs"
    for read in reads:
        step, name = read.step, f"`{read.step.name}`"
        if step not in paths.runs:
            continue
        just_ran = after and step is at
        if step.ends and not just_ran:
            message = f"{name} ends the run, so nothing can read it"
            problems.error(read.span, "never-defined", message, "Read another step.")
        elif paths.may_overlap(step, at):
            message = f"{name} may be running at the same time as `{at.name}`"
            hint = f"Add an edge from {name} to `{at.name}`, or read it after the branches join."
            if (
                paths.topology.sources[at]
                == paths.topology.sources[step]
                == [paths.topology.start]
            ):
                hint = "Steps that start together cannot read each other. Put an edge between them, in a graph."
            problems.error(read.span, "race", message, hint)
        elif not read.of_value:
            continue
        elif not just_ran and not paths.may_precede(step, at):
            message = f"{name} has never run yet when {here}"
            report = problems.warning if read.guarded else problems.error
            report(
                read.span,
                "never-defined",
                message,
                "Read a step that comes before this one.",
            )
        elif not read.guarded and (message := _doubt(read, at, paths, after, here)):
            problems.error(read.span, "maybe-undefined", message, GUARD)


def _doubt(read: Read, at: StepRef, paths: Paths, after: bool, here: str) -> str:
    """Why what it reads may be undefined. Empty if it cannot be."""
    step, name = read.step, f"`{read.step.name}`"
    wanted = StepError(step) if read.of_error else value_of(step)
    if wanted in paths.shown_defined[at] and not (after and step is at):
        return ""
    known = GuardedRead(read, at, paths, after)
    if not known.has_run():
        return f"{name} may not have run when {here}"
    if known.has_ended(failing=read.of_error):
        is_safe = read.of_error or read.takes_null or not step.may_be_null
        return "" if is_safe else f"{name} may be null"
    if read.of_error:
        return f"{name} may not have failed when {here}"
    if step.has_error_route:
        return f"{name} has no value if it has failed, and it may have when {here}"
    what = "every item" if step.has_items else "it"
    return f"{name} is undefined if {what} fails, as it has `continueOnError`"


def check_take_part(reads: Iterable[Read], paths: Paths, problems: Problems) -> None:
    """A Concurrent workflow may declare a step that never runs, which its module leaves out."""
    for read in reads:
        if read.step not in paths.runs:
            message = f"`{read.step.name}` takes no part, so it cannot be read"
            hint = "Add it to `participantAgents`, or read another step."
            problems.error(read.span, "never-defined", message, hint)

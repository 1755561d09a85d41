"""A step is read only where it has surely finished, or under a guard."""

from __future__ import annotations

from collections.abc import Iterable

from flowc.analysis.expressions.lookup import GUARD
from flowc.analysis.expressions.scope import Read
from flowc.analysis.graph.paths import Paths
from flowc.diagnostics import Problems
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
        if paths.may_overlap(step, at):
            message = f"{name} may be running at the same time as `{at.name}`"
            hint = f"Add an edge from {name} to `{at.name}`, or read it after the branches join."
            if (
                paths.topology.sources[at]
                == paths.topology.sources[step]
                == [paths.topology.start]
            ):
                hint = "Participants cannot read each other. Use a graph, with an edge between them."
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
        elif read.guarded or (
            value_of(step) in paths.shown_defined[at] and not just_ran
        ):
            continue
        elif not just_ran and not paths.surely_before(step, at):
            problems.error(
                read.span,
                "maybe-undefined",
                f"{name} may not have run when {here}",
                GUARD,
            )
        elif step.may_be_undefined:
            what = "every item" if step.has_items else "it"
            message = (
                f"{name} is undefined if {what} fails, as it has `continueOnError`"
            )
            message = message if step.may_fail else f"{name} may be null"
            problems.error(read.span, "maybe-undefined", message, GUARD)


def check_take_part(reads: Iterable[Read], paths: Paths, problems: Problems) -> None:
    """A Concurrent workflow may declare a step that never runs, which its module leaves out."""
    for read in reads:
        if read.step not in paths.runs:
            message = f"`{read.step.name}` takes no part, so it cannot be read"
            hint = "Add it to `participantAgents`, or read another step."
            problems.error(read.span, "never-defined", message, hint)

"""Finds the steps whose lists hold nulls because the lists that they run for do."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import Expr, Previous
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Topology


def spread_null_items(spec: SpecDecl, drawn: Topology) -> None:
    """Comes before all other typing, since any expression may read these steps."""
    # Only a loop can need a second round.
    changed = True
    while changed:
        changed = False
        for step in drawn.order:
            if not types.has_nulls(step.type) and _runs_for_nulls(step, spec, drawn):
                step.allow_null_items()
                changed |= types.has_nulls(step.type) and step in drawn.innermost


def _runs_for_nulls(step: StepRef, spec: SpecDecl, drawn: Topology) -> bool:
    if not step.has_items:
        return False
    node = spec.steps[step.name].settings["forEach"]
    checker = TemplateChecker(Problems())
    scopes = (Scope(spec.symbols, previous=one) for one in _previous(step, drawn))
    return any(types.has_nulls(checker.items(node, s).expr.type) for s in scopes)


def _previous(step: StepRef, drawn: Topology) -> Iterator[Expr]:
    """Whether the step is a join is not known yet, so this gives both readings."""
    sources = drawn.sources[step]
    yield Previous(step, types.union(source.type for source in sources))
    if sources[1:]:
        yield Previous(step, types.ByName("", {s.name: s.type for s in sources}), True)

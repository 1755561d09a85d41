"""Applies to a spec all the rules for its workflow type."""

from __future__ import annotations

from flowc.analysis.checked import Checked
from flowc.analysis.checks.connections import check_connections
from flowc.analysis.checks.files import check_files
from flowc.analysis.checks.graphs import check_graph
from flowc.analysis.checks.models import check_models
from flowc.analysis.checks.result import check_root_output
from flowc.analysis.checks.steps import check_step
from flowc.analysis.checks.teams import check_team
from flowc.analysis.checks.unused import check_unused
from flowc.analysis.checks.variables import check_fixed_arguments, type_starting_values
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import GRAPHS
from flowc.diagnostics import Problems
from flowc.ir.bdd import TooComplex
from flowc.ir.expressions import INVALID


def apply_rules(checked: Checked, problems: Problems) -> None:
    spec = checked.spec
    checker = TemplateChecker(problems)
    checked.sites = checker.sites
    check_connections(spec, problems)
    check_models(spec, problems)
    check_root_output(spec, problems)
    if task := spec.root.get("task"):
        checked.task = checker.text(
            task, Scope(spec.symbols, has_task=False, has_steps=False, has_vars=False)
        ).expr
    checked.starting_values = type_starting_values(spec, checker)
    if spec.kind in GRAPHS:
        try:
            check_graph(checked, checker)
        except TooComplex:
            message = "this graph has too many combinations of conditions to check"
            problems.error(
                spec.wiring.start.span,
                "too-large",
                message,
                "Move parts of it into sub-workflows.",
            )
    elif spec.kind:
        check_team(checked, checker)
    else:
        for step in spec.wired:
            check_step(
                step, Scope(spec.symbols, previous=INVALID), checker, in_team=False
            )
    check_fixed_arguments(checked, problems)
    if not problems.has_errors:
        check_files(checked, problems)
    if not problems.has_errors:
        check_unused(checked, problems)

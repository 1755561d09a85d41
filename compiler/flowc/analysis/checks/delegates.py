"""Types the templates of a delegate, which knows its request and no other step."""

from __future__ import annotations

from dataclasses import replace

from flowc.analysis.checked import Checked
from flowc.analysis.checks.steps import check_step
from flowc.analysis.checks.variables import scope_after, type_assignments
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import StepDecl
from flowc.ir.expressions import REQUEST
from flowc.ir.operations import const, text
from flowc.source import Span

VariableReads = dict[StepDecl, list[tuple[str, Span]]]


def check_delegates(checked: Checked, checker: TemplateChecker) -> VariableReads:
    """Gives the variables that each of them reads."""
    spec = checked.spec
    reads = VariableReads()
    for step in spec.steps.values():
        if not step.ref.is_delegate:
            continue
        symbols = replace(spec.symbols, steps={})
        is_agent = step.kind == "agent"
        scope = Scope(symbols, has_task=False, is_delegate=True, has_request=is_agent)
        own = checked.templates[step.ref] = check_step(step, scope, checker, False)
        if own.prompt and REQUEST not in own.prompt.expr.walk():
            asked = text([own.prompt.expr, const("\n\n"), REQUEST])
            own.prompt = replace(own.prompt, expr=asked)
        after = replace(
            scope_after(step.ref, spec),
            symbols=replace(symbols, steps={step.ref.name: step.ref}),
            has_task=False,
            is_delegate=True,
            has_request=is_agent,
        )
        own.assignments = type_assignments(step, spec, after, checker)
        reads[step] = [*scope.variable_reads, *after.variable_reads]
    return reads

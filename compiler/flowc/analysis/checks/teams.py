"""Checks a Magentic, Handoff or DeepResearch workflow."""

from __future__ import annotations

from flowc.analysis.checked import Checked
from flowc.analysis.checks.delegates import check_delegates
from flowc.analysis.checks.graphs import check_reachable, draw
from flowc.analysis.checks.steps import check_step
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import Result
from flowc.ir.scalars import STRING


def check_team(checked: Checked, checker: TemplateChecker) -> None:
    spec, problems = checked.spec, checker.problems
    check_delegates(checked, checker)
    for step in spec.wired:
        if spec.kind == "Handoff" and (node := step.settings.get("keepHistory")):
            message = "`keepHistory` does nothing in a Handoff workflow, whose agents see all that was said and found"
            problems.warning(node.head, "unused-key", message, "Remove it.")
        for key in ("prompt", "forEach"):
            if node := step.settings.get(key):
                message = f"`{key}` does nothing in a {spec.kind} workflow, whose agents see the conversation"
                problems.warning(node.head, "unused-key", message, "Remove it.")
        for key in ("set", "onError"):
            if node := step.settings.get(key):
                message = (
                    f"`{key}` does not apply to a member of a {spec.kind} workflow"
                )
                hint = "Remove it, or include the team as a step of a graph."
                problems.error(node.head, "misplaced-key", message, hint)
        checked.templates[step.ref] = check_step(
            step, Scope(spec.symbols, has_steps=False), checker, in_team=True
        )
    checked.result = STRING
    if spec.kind == "Handoff":
        _check_transfers(spec, problems)
        checked.result = types.union(step.yields for step in spec.refs)
    if node := spec.root.get("outputFrom"):
        message = f"`outputFrom` does not apply to a {spec.kind} workflow"
        hint = "Use `output`, where `previous` is the team's answer."
        problems.error(node.head, "misplaced-key", message, hint)
    if node := spec.root.get("output"):
        scope = Scope(spec.symbols, has_steps=False, previous=Result(checked.result))
        checked.output = checker.data(node, scope, "output")
        checked.result = checked.output.type


def _check_transfers(spec: SpecDecl, problems: Problems) -> None:
    wiring = spec.wiring
    spans = [choice.span for choice in wiring.choices]
    spans += [edge.when.span for edge in wiring.edges if edge.when]
    for span in spans:
        message = "in a Handoff workflow the agents choose the way, so edges have no conditions"
        problems.error(
            span,
            "misplaced-key",
            message,
            "Use plain `edges`, or `workflowType: Conditional`.",
        )
    for edge in [edge for edge in wiring.edges if edge.source.is_start][1:]:
        message = (
            "in a Handoff workflow one agent speaks at a time, so only one can start"
        )
        problems.error(edge.span, "misplaced-key", message, "Keep one.")
    for edge in wiring.edges:
        if not edge.source.is_start and spec.steps[edge.source.name].kind == "workflow":
            message = f"`{edge.source.name}` is a workflow, which always answers and cannot transfer"
            problems.error(edge.span, "dead-route", message, "Remove the edge.")
    if wiring.whole and spec.steps:
        check_reachable(spec, draw(spec), problems)

"""No file is left behind without a word: each reaches a model, a function or the result."""

from __future__ import annotations

from flowc.analysis.checked import Checked, StepTemplates
from flowc.analysis.checks.unused import expressions_used, inputs_read
from flowc.analysis.resolve.declarations import StepDecl
from flowc.diagnostics import Problems
from flowc.ir.expressions import Expr, Item, Previous, StepValue
from flowc.ir.printing import spell_step
from flowc.ir.step_ref import StepRef
from flowc.ir.types import holds_file

_HINT = "List it under an agent's `attach`, pass it on under `with`, or put it in the result."


def check_files(checked: Checked, problems: Problems) -> None:
    """For a spec without errors, as an error hides what its expression reads."""
    spec = checked.spec
    count = len(problems)
    inputs = [n for n, field in spec.inputs.fields.items() if holds_file(field.type)]
    producers = [step for step in spec.steps.values() if holds_file(step.ref.yields)]
    if not (inputs or producers):
        return
    for step in spec.steps.values():
        _check_step(step, checked.templates[step.ref], spec.kind, problems)
    if len(problems) > count:
        return
    carried = _carried(checked)
    read = inputs_read(carried, inputs)
    for name in (name for name in inputs if name not in read):
        message = f"no step is given the file in the input `{name}`"
        problems.error(spec.section("inputs")[name].head, "unused-file", message, _HINT)
    sources = _steps_in(carried, checked)
    for step in producers:
        if checked.paths and step.ref in checked.paths.runs and step.ref not in sources:
            message = f"nothing takes the file that `{step.ref.name}` gives"
            problems.error(step.ref.span, "unused-file", message, _HINT)


def _check_step(
    step: StepDecl, own: StepTemplates, kind: str, problems: Problems
) -> None:
    name, span = step.ref.name, step.ref.span
    handed = own.for_each.expr if own.for_each else own.previous
    word = "item" if own.for_each else "previous"
    if isinstance(handed, StepValue) and not own.for_each:
        word = spell_step(handed.step.name)
    if step.kind == "agent" and holds_file(step.ref.yields):
        hint = "Have a function step or a tool make the file."
        message = "an agent's answer cannot hold a file"
        problems.error(step.settings["output"].span, "bad-type", message, hint)
    elif kind == "Magentic" and holds_file(step.ref.yields):
        message = f"`{name}` gives a file, and a team's conversation is text"
        hint = "Run it as a step of a graph, or as a delegate."
        problems.error(span, "file-as-text", message, hint)
    elif not holds_file(handed.type):
        return
    elif step.kind == "agent" and not (own.prompt or own.attach):
        message = f"`{name}` would see only the name of the file in `{word}`"
        hint = "List the file under its `attach`. If it needs none, give it a `prompt`."
        problems.error(span, "file-as-text", message, hint)
    elif step.kind == "workflow" and own.arguments is None:
        message = f"without `with`, `{word}` is the task of `{name}`, and a task cannot hold a file"
        hint = "Declare an input of the type `file` there, and pass it under `with`."
        problems.error(span, "file-as-text", message, hint)


def _carried(checked: Checked) -> list[Expr]:
    """The expressions that take a file somewhere."""
    lost: list[Expr] = []
    if checked.spec.wiring.aggregation == "Merge":
        lost.append(checked.templates[checked.spec.wiring.end].previous)
    for step in checked.spec.steps.values():
        own = checked.templates[step.ref]
        if own.for_each and not _passes_item_on(step, own):
            lost.append(own.for_each.expr)
    return [
        expr
        for expr in expressions_used(checked)
        if holds_file(expr.type) and not any(expr is one for one in lost)
    ]


def _passes_item_on(step: StepDecl, own: StepTemplates) -> bool:
    if step.kind == "function" and own.arguments is None:
        return True
    passed = (expr for expr in own.passed if holds_file(expr.type))
    return any(isinstance(part, Item) for expr in passed for part in expr.walk())


def _steps_in(expressions: list[Expr], checked: Checked) -> set[StepRef]:
    found = set[StepRef]()
    for part in (part for expr in expressions for part in expr.walk()):
        if isinstance(part, StepValue):
            found.add(part.step)
        elif isinstance(part, Previous) and checked.paths:
            found.update(checked.paths.topology.sources[part.at])
    return found

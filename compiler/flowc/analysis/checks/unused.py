"""Warns of what a person supplies and nothing reads: inputs, and choices."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from flowc.analysis.checked import Checked
from flowc.analysis.resolve.declarations import StepDecl
from flowc.diagnostics import Problems
from flowc.ir.expressions import Attribute, Expr, Inputs, Previous, StepValue, Task
from flowc.ir.operations import value_of
from flowc.ir.printing import spell, spell_step
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Enum

_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *(?:inputs\.)?([\w-]+) *\}")


def check_unused(checked: Checked, problems: Problems) -> None:
    """For a spec without errors, as an error hides what its expression reads."""
    expressions = list(expressions_used(checked))
    read = _steps_read(checked, expressions)
    _check_inputs(checked, expressions, checked.spec.wiring.start in read, problems)
    for step in checked.spec.steps.values():
        yields = step.ref.yields
        is_choice = "choices" in step.settings and step.ref not in read
        if is_choice and isinstance(yields, Enum) and yields.values[1:]:
            _report_choices(step, yields, problems)


def expressions_used(checked: Checked) -> Iterator[Expr]:
    """All that the steps, the edges and the result work out. Not the task."""
    spec, paths = checked.spec, checked.paths
    for step in spec.steps.values():
        own = checked.templates[step.ref]
        yield from (t.expr for t in (own.for_each, own.instructions, own.prompt) if t)
        yield from filter(None, [own.result, *own.passed])
        is_handed_previous = own.arguments is None and not own.for_each
        if step.kind in ("function", "workflow") and is_handed_previous:
            yield own.previous
    yield from checked.starting_values.values()
    yield from map(value_of, spec.output_from)
    if checked.output:
        yield checked.output
    if paths:
        for exits in paths.exits.values():
            yield from (when.expr for when in exits.when.values())
            if any(choice.selection for choice in exits.choices):
                yield value_of(exits.step)
        if spec.kind == "Concurrent" or not (checked.output or spec.output_from):
            yield checked.templates[spec.wiring.end].previous


def _steps_read(checked: Checked, expressions: list[Expr]) -> set[StepRef]:
    """The start stands for the task."""
    spec, paths = checked.spec, checked.paths
    if paths is None:
        return {spec.wiring.start, *spec.refs}
    sources = paths.topology.sources
    read = set[StepRef]()
    waiting = [
        source
        for step in spec.steps.values()
        if step.kind == "agent" and not checked.templates[step.ref].prompt
        for source in sources.get(step.ref, ())
    ]
    while waiting:
        if (upstream := waiting.pop()) not in read:
            read.add(upstream)
            waiting += sources.get(upstream, ())
    for part in {p for e in expressions for p in e.walk() if not p.operands}:
        match part:
            case Task():
                read.add(spec.wiring.start)
            case StepValue(step):
                read.add(step)
            case Previous(at):
                read.update(sources[at])
    # A function can have the task from its `Context`.
    if checked.task and any(step.kind == "function" for step in spec.steps.values()):
        read.add(spec.wiring.start)
    return read


def inputs_read(expressions: Iterable[Expr], names: Iterable[str]) -> set[str]:
    read = set[str]()
    waiting = list(expressions)
    while waiting:
        match waiting.pop():
            case Attribute(Inputs(), name):
                read.add(name)
            case Inputs():
                return set(names)
            case expr:
                waiting += expr.operands
    return read


def _check_inputs(
    checked: Checked, expressions: list[Expr], is_task_read: bool, problems: Problems
) -> None:
    inputs = Inputs(checked.spec.inputs)
    declared = checked.spec.section("inputs")
    in_task = inputs_read([checked.task or inputs], declared)
    read = inputs_read(expressions, declared) | (in_task if is_task_read else set())
    if declared.keys() <= read:
        return
    texts = (site.node.text for site in checked.sites)
    misspelt = {name for text in texts for name in _IN_SINGLE_BRACES.findall(text)}
    for name in declared.keys() - read:
        field = Attribute(inputs, name, checked.spec.inputs.fields[name].type)
        written = f"`{{{{ {spell(field)} }}}}`"
        hint = f"Put {written} in a template, or remove the input."
        if name in misspelt:
            hint = f"Single braces are plain text. Write {written}."
        elif name in in_task and checked.task:
            hint = "The task holds it, but no step sees the task. Put `{{ task }}` in a prompt."
        message = f"nothing reads the input `{name}`"
        problems.warning(declared[name].head, "unused-input", message, hint)


def _report_choices(step: StepDecl, choices: Enum, problems: Problems) -> None:
    name = step.ref.name
    message = f"nothing reads the answer to `{name}`, so every choice does the same"
    hint = "Read it in a `forEach` or a template."
    if not step.ref.has_items:
        test = f'{spell_step(name)} == "{choices.values[0]}"'
        hint = f"Route on it, as in `when: {test}`, or read it in a template."
    problems.warning(step.settings["choices"].head, "unused-choices", message, hint)

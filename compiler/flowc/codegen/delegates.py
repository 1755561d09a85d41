"""The functions that run delegates. One without templates needs none."""

from __future__ import annotations

from dataclasses import replace

from flowc.codegen import calls
from flowc.codegen.code import Code, call, indented, literal, quoted
from flowc.codegen.frame import Frame
from flowc.codegen.functions import names_read, text_or_call
from flowc.codegen.step_statements import prepared, write_set
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import REQUEST, StepValue, Vars
from flowc.ir.steps import Agent, Step, Subworkflow, expressions_of


def delegate_functions(unit: Unit, steps: list[Step]) -> list[str]:
    lines = []
    for step in steps:
        if step.ref.is_delegate and _has_templates(step):
            lines += [*_function(step, unit), ""]
    return lines


def delegates_use_vars(unit: Unit, steps: list[Step]) -> bool:
    delegates = [step for step in steps if step.ref.is_delegate]
    written = [expr for step in delegates for expr in expressions_of(step)]
    return any(step.assignments for step in delegates) or (
        Vars(unit.spec.vars) in names_read(written, Frame(unit))
    )


def _has_templates(step: Step) -> bool:
    if isinstance(step, Agent) and not calls.is_templated(step):
        step = replace(step, instructions=None)
    return bool(step.assignments or expressions_of(step))


def _function(step: Step, unit: Unit) -> list[str]:
    frame = Frame(unit)
    library = unit.module.library
    classes = unit.module.classes
    before = library.fallible_calls
    request, code = _call(step, frame)
    start = f"{frame.name(StepValue(step.ref))} =" if step.assignments else "return"
    body = prepared([f"{start} await {code.source}"], step, frame, since=before)
    keywords = {}
    if step.assignments:
        body += write_set(step, frame).lines
        body.append(f"return {frame.name(StepValue(step.ref))}")
        names = [classes.attribute(unit.spec.vars, key) for key in step.assignments]
        keywords["sets"] = literal(names)
    header = (
        f"async def {unit.function_name(f'ask {step.ref.name}')}"
        f"(run: {library.name('Run')}, request: {request})"
        f" -> {classes.annotation(step.ref.yields)}:"
    )
    decorator = call("@run.delegate", unit.step(step.ref), keywords=keywords)
    return [decorator.source, header, *indented(body)]


def _call(step: Step, frame: Frame) -> tuple[str, Code]:
    """The type of its request, and the call that passes that on."""
    target = calls.instance(step, frame)
    request = Code(frame.name(REQUEST))
    if isinstance(step, Agent):
        if step.prompt:
            request = text_or_call(step.prompt.expr, f"{step.ref.name} prompt", frame)
        return "str", call("run.agent", target, request)
    assert isinstance(step, Subworkflow)
    if not step.spec.inputs.fields:
        return "str", call("run.workflow", target, keywords={"task": request})
    if fixed := calls.arguments(step, frame):
        entries = (f"{quoted(name)}: {code.item}" for name, code in fixed.items())
        request = Code(f"{{**{request.source}, {', '.join(entries)}}}")
    return "dict[str, object]", call("run.workflow", target, request)

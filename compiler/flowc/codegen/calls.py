"""The call that runs one step."""

from __future__ import annotations

from dataclasses import replace
from typing import assert_never

from flowc.codegen.code import Code, call, dict_of
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.functions import extract, is_long, names_read, text_or_call
from flowc.ir.expressions import Const, Expr, Item, Previous, Task
from flowc.ir.operations import can_raise
from flowc.ir.scalars import STRING
from flowc.ir.steps import (
    Agent,
    Fail,
    Function,
    Question,
    Return,
    Step,
    Subworkflow,
    expressions_of,
)
from flowc.ir.types import has_nulls, item_type


def expressions_read(step: Step) -> list[Expr]:
    return [*expressions_of(step), *filter(None, [_implicit_argument(step)])]


def _implicit_argument(step: Step) -> Expr | None:
    """What a step is given where the spec does not say."""
    match step:
        case Agent():
            return None if step.prompt else Task()
        case Function() | Subworkflow():
            is_given = step.arguments is not None or step.for_each
            return None if is_given else step.previous
        case Question() | Return() | Fail():
            return None
        case _:
            assert_never(step)


def is_templated(step: Step) -> bool:
    """Whether its instructions are only known as the workflow runs."""
    instructions = step.instructions if isinstance(step, Agent) else None
    return instructions is not None and not isinstance(instructions.expr, Const)


def instance(step: Step, frame: Frame) -> Code:
    """The step's constant, with all filled in that is only known as the workflow runs."""
    code = frame.unit.step(step.ref)
    write = ExpressionWriter(frame)
    if not isinstance(step, Agent):
        return code
    if step.instructions and is_templated(step):
        words = f"{step.ref.name} instructions"
        text = text_or_call(step.instructions.expr, words, frame)
        code = call(f"{code.source}.with_instructions", text)
    for plugin, fixed in step.plugin_arguments.items():
        values = {name: write.data(one) for name, one in fixed.items()}
        use = frame.unit.module.imported(plugin)
        code = call(f"{code.source}.with_arguments", use, keywords=values)
    if step.attach:
        code = call(f"{code.source}.with_files", *map(write.value, step.attach))
    if given := {k: write.data(v) for k, v in step.validator_arguments.items()}:
        code = call(f"{code.source}.with_validator_arguments", keywords=given)
    return code


def arguments(step: Function | Subworkflow, frame: Frame) -> dict[str, Code]:
    return {
        name: (
            text_or_call(one, f"{step.ref.name} {name}", frame)
            if one.type == STRING and is_long(one)
            else ExpressionWriter(frame).data(one)
        )
        for name, one in (step.arguments or {}).items()
    }


def awaitable(step: Step, frame: Frame, raises: bool = False) -> Code:
    """`raises` leaves a failure to the code around it, even under `continueOnError`."""
    if step.for_each:
        items = ExpressionWriter(frame).items(step.for_each.expr)
        each = _for_one_item(step, frame)
        method = "for_each"
        if step.ref.may_fail:
            method = "for_any" if raises else "try_each"
        if method == "for_each" and has_nulls(step.for_each.expr.type):
            method = "for_each_defined"
        return call(f"run.{method}", frame.unit.step(step.ref), items, each)
    code = _one_call(step, frame)
    return (
        call("run.continue_on_error", code)
        if step.ref.may_fail and not raises
        else code
    )


def _item(step: Step) -> Item:
    return Item((step.for_each and item_type(step.for_each.expr.type)) or STRING)


def _for_one_item(step: Step, frame: Frame) -> Code:
    names = names_read(expressions_of(replace(step, for_each=None)), frame)
    if not any(map(frame.rebound, names)):
        with frame.scope():
            frame.narrowing = replace(frame.narrowing, shown=frame.shown_of_variables())
            return Code(f"lambda item: {_one_call(step, frame).source}")
    item = _item(step)
    module = frame.unit.module
    name, (*given, _) = extract(
        frame,
        f"{step.ref.name} item",
        [*(name for name in names if name != item), item],
        module.classes.annotation(step.ref.yields),
        lambda inner: [f"return await {_one_call(step, inner).source}"],
        takes_run=True,
        is_async=True,
        narrows=True,
    )
    return module.library.call("partial", Code(name), *given)


def _one_call(step: Step, frame: Frame) -> Code:
    write = ExpressionWriter(frame)
    target = instance(step, frame)
    passed = _implicit_argument(step) or _item(step)
    match step:
        case Agent():
            if step.prompt:
                words = f"{step.ref.name} prompt"
                prompt = text_or_call(step.prompt.expr, words, frame)
                return call("run.agent", target, prompt)
            item = {"item": Code("item")} if step.for_each else {}
            return call("run.agent", target, keywords=item)
        case Question():
            words = f"{step.ref.name} question"
            question = text_or_call(step.question.expr, words, frame)
            return call("run.ask", target, question)
        case Function():
            if step.arguments is None:
                return call("run.function", target, write.value(passed))
            return call("run.function", target, keywords=arguments(step, frame))
        case Subworkflow():
            if step.arguments is None:
                return call(
                    "run.workflow", target, keywords={"task": write.text(passed)}
                )
            return call("run.workflow", target, dict_of(arguments(step, frame)))
        case Return(result=result):
            is_raised = not (frame.is_flow or step.assignments)
            method = "run.early_return" if is_raised else "run.result"
            if result.type == STRING:
                return call(
                    method,
                    target,
                    text_or_call(result, f"{step.ref.name} result", frame),
                )
            return call(method, target, write.value(result))
        case Fail():
            reason = text_or_call(step.reason.expr, f"{step.ref.name} reason", frame)
            details = {name: write.data(one) for name, one in step.details.items()}
            more = [dict_of(details)] if details else []
            return call("run.failure", target, reason, *more)
        case _:
            assert_never(step)


def is_simple(step: Step) -> bool:
    """Whether its call can stand among others: its arguments are at hand, and cannot fail."""
    return not any(
        can_raise(expr) or any(isinstance(part, Previous) for part in expr.walk())
        for expr in expressions_read(step)
    )

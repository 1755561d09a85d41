"""The call that runs one step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import assert_never

from flowc.codegen.code import Code, call, dict_of
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.functions import extract, names_read
from flowc.ir.expressions import Const, Expr, Item, Previous, StepValue, Task
from flowc.ir.operations import can_raise
from flowc.ir.scalars import STRING
from flowc.ir.steps import Agent, Function, Question, Step, Subworkflow, expressions_of
from flowc.ir.types import item_type


def implicit_argument(step: Step) -> Expr | None:
    """What a step is given where the spec does not say."""
    match step:
        case Agent():
            return None if step.prompt else Task()
        case Function() | Subworkflow():
            is_given = step.arguments is not None or step.for_each
            return None if is_given else step.previous
        case Question():
            return None
        case _:
            assert_never(step)


def is_templated(step: Step) -> bool:
    """Whether its instructions are only known as the workflow runs."""
    instructions = step.instructions if isinstance(step, Agent) else None
    return instructions is not None and not isinstance(instructions.expr, Const)


def instance(step: Step, frame: Frame) -> Code:
    """The step's constant, with its instructions filled in."""
    code = frame.unit.step(step.ref)
    if isinstance(step, Agent) and step.instructions and is_templated(step):
        text = ExpressionWriter(frame).text(step.instructions.expr)
        return call(f"{code.source}.with_instructions", text)
    return code


def arguments(written: Mapping[str, Expr], frame: Frame) -> dict[str, Code]:
    return {name: ExpressionWriter(frame).data(one) for name, one in written.items()}


def upstream(previous: Previous) -> Code:
    """`previous` from the runtime, which knows the edges that were taken."""
    return Code("run.joined()" if previous.is_join else "run.previous()")


def awaitable(step: Step, frame: Frame) -> Code:
    if step.for_each:
        items = ExpressionWriter(frame).items(step.for_each.expr)
        each = _for_one_item(step, frame)
        code = call("run.for_each", frame.unit.step(step.ref), items, each)
    else:
        code = _one_call(step, frame)
    return call("run.continue_on_error", code) if step.ref.may_fail else code


def _for_one_item(step: Step, frame: Frame) -> Code:
    *own, items = expressions_of(step)
    names = names_read(own, frame)
    if not any(map(frame.rebound, names)):
        return Code(f"lambda item: {_one_call(step, frame).source}")
    item, module = Item(item_type(items.type) or STRING), frame.unit.module
    name, (*given, _) = extract(
        frame,
        f"{step.ref.name} item",
        [*(name for name in names if name != item), item],
        module.classes.annotation(step.ref.yields),
        lambda inner: _one_call(step, inner),
        is_async=True,
    )
    return module.library.call("partial", Code(name), *given)


def _one_call(step: Step, frame: Frame) -> Code:
    write, target = ExpressionWriter(frame), instance(step, frame)
    passed = implicit_argument(step) or Item(STRING)

    def pass_on() -> Code:
        return upstream(passed) if isinstance(passed, Previous) else write.value(passed)

    match step:
        case Agent():
            if step.prompt:
                return call("run.agent", target, write.text(step.prompt.expr))
            item = {"item": Code("item")} if step.for_each else {}
            return call("run.agent", target, keywords=item)
        case Question():
            return call("run.ask", target, write.text(step.question.expr))
        case Function():
            if step.arguments is None:
                return call("run.function", target, pass_on())
            return call(
                "run.function", target, keywords=arguments(step.arguments, frame)
            )
        case Subworkflow():
            if step.arguments is not None:
                inputs = dict_of(arguments(step.arguments, frame))
                return call("run.workflow", target, inputs)
            if isinstance(passed, StepValue | Task):
                task = write.text(passed)
            else:
                task = frame.unit.module.library.call("text", pass_on())
            return call("run.workflow", target, keywords={"task": task})
        case _:
            assert_never(step)


def is_simple(step: Step) -> bool:
    """Whether its call can stand among others: its arguments are at hand, and cannot fail."""
    return not any(
        can_raise(expr) or any(isinstance(part, Previous) for part in expr.walk())
        for expr in expressions_of(step)
    )

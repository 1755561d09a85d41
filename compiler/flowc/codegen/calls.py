"""The call that runs one step."""

from __future__ import annotations

from flowc.analysis.resolve.model import Step
from flowc.codegen.code import Code, Precedence, call, dict_of
from flowc.codegen.expressions import Expressions
from flowc.codegen.frame import Frame
from flowc.ir.expressions import PARTIAL, Expr
from flowc.ir.scalars import STRING
from flowc.ir.types import ByName


def declared(step: Step, frame: Frame) -> Code:
    """The step's constant, with what is only known as the workflow runs."""
    given, code = frame.unit.checked.given[step], frame.unit.step(step)
    if given.instructions and given.instructions.op != "const":
        return call(
            f"{code.source}.with_instructions",
            Expressions(frame).text(given.instructions),
        )
    return code


def arguments(step: Step, frame: Frame) -> dict[str, Code]:
    given = frame.unit.checked.given[step].arguments or {}
    return {name: Expressions(frame).data(value) for name, value in given.items()}


def upstream(previous: Expr) -> Code:
    """`previous` from the runtime, which knows the edges that were taken."""
    step = previous.value
    is_join = isinstance(previous.type, ByName) and previous.type.owner is step
    return Code("run.joined()" if is_join else "run.previous()")


def awaitable(step: Step, frame: Frame) -> Code:
    given, write = frame.unit.checked.given[step], Expressions(frame)
    handed = Expr("item", STRING) if given.items else given.previous

    def pass_on() -> Code:
        return upstream(handed) if handed.op == "previous" else write.value(handed)

    target = declared(step, frame)
    match step.kind:
        case "agent" if given.prompt is None:
            frame.unit.uses_task = True
            code = call(
                "run.ask",
                target,
                keywords={"item": Code("item")} if given.items else {},
            )
        case "agent" | "ask" if given.prompt:
            code = call(
                "run.ask" if step.kind == "agent" else "run.ask_person",
                target,
                write.text(given.prompt),
            )
        case "function" if given.arguments is None:
            code = call("run.call", target, pass_on())
        case "function":
            code = call("run.call", target, keywords=arguments(step, frame))
        case _ if given.arguments is None:
            task = (
                write.text(handed)
                if handed.op in ("step", "task")
                else call("text", pass_on())
            )
            code = call("run.include", target, keywords={"task": task})
        case _:
            code = call("run.include", target, dict_of(arguments(step, frame)))
    if given.items:
        items = write.items(given.items).at(Precedence.OR)
        code = call(
            "run.each",
            frame.unit.step(step),
            Code(f"({code.source} for item in {items})"),
        )
    return call("run.optional", code) if step.may_fail else code


def is_simple(step: Step, frame: Frame) -> bool:
    """Whether its call can stand among others: nothing in its arguments can fail."""
    given = frame.unit.checked.given[step]
    written = [
        given.items,
        given.instructions,
        given.prompt,
        *(given.arguments or {}).values(),
    ]
    return not any(
        inner.op in (*PARTIAL, "previous")
        for expr in written
        if expr
        for inner in expr.walk()
    )

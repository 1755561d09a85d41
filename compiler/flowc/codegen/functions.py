"""Moves code out of a flow, into a function of the variables that it reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from flowc.codegen.code import WIDTH, Code, call
from flowc.codegen.definedness import reads
from flowc.codegen.expressions import ExpressionWriter
from flowc.codegen.frame import Frame
from flowc.codegen.narrowing import Narrowing
from flowc.codegen.symbols import FunctionDef
from flowc.ir.expressions import (
    Conditional,
    Const,
    Expr,
    For,
    Inputs,
    Item,
    ItemIndex,
    Name,
    StepError,
    Task,
    Text,
    Variable,
    Visits,
)
from flowc.ir.variants import narrowed

_MOST_INLINE_LINES = 3
_CHARACTERS_OF_AN_OPERATION = 8


def names_read(exprs: Iterable[Expr], frame: Frame) -> list[Name]:
    found = (name for expr in exprs for name, _ in reads(expr, frame.defined))
    return list(dict.fromkeys(found))


def extract(
    frame: Frame,
    words: str,
    names: list[Name],
    result: str,
    body: Callable[[Frame], list[str]],
    *,
    takes_run: bool = False,
    is_async: bool = False,
    narrows: bool = False,
) -> tuple[str, list[Code]]:
    """Adds a function to the module. Its name, and its arguments with `item` last.

    With `narrows`, it is called only here, and takes just the variants that can be here.
    """
    shown = frame.shown_of_variables() if narrows else frozenset()
    unit = frame.unit
    inner = Frame(frame.unit, frame.defined, Narrowing(shown=shown))
    variables = [name for name in names if isinstance(name, Variable | Item)]
    variables.sort(key=lambda v: (isinstance(v, Item), not isinstance(v, Inputs)))
    parameters = [
        f"{inner.name(v)}: {inner.annotation(narrowed(v, shown), v not in frame.defined)}"
        for v in variables
    ]
    arguments = [Code(frame.name(variable)) for variable in variables]
    if takes_run or any(
        isinstance(name, Task | Visits | StepError | ItemIndex) for name in names
    ):
        parameters.insert(0, f"run: {unit.module.library.name('Run')}")
        arguments.insert(0, Code("run"))
    name = unit.function_name(words)
    keyword = "async def" if is_async else "def"
    header = f"{keyword} {name}({', '.join(parameters)}) -> {result}:"
    unit.functions.append(FunctionDef(header, body(inner)))
    return name, arguments


def text_or_call(expr: Expr, words: str, frame: Frame) -> Code:
    """A long text gets a function, so that the flow stays short."""
    if not is_long(expr):
        return ExpressionWriter(frame).text(expr)
    name, arguments = extract(
        frame,
        words,
        names_read([expr], frame),
        "str",
        lambda inner: [f"return {ExpressionWriter(inner).text(expr).item}"],
        narrows=True,
    )
    return call(name, *arguments)


def is_long(text: Expr) -> bool:
    """By an estimate of the lines that its code takes."""
    widths = [0]
    for part in text.parts if isinstance(text, Text) else (text,):
        if isinstance(part, Const):
            first, *others = str(part.value).split("\n")
            widths[-1] += len(first)
            widths += map(len, others)
            continue
        constants = (one.value for one in part.walk() if isinstance(one, Const))
        width = sum(len(str(one)) for one in constants)
        widths[-1] += width + part.size * _CHARACTERS_OF_AN_OPERATION
        if isinstance(part, Conditional | For):
            widths += [1, 1]  # Its brackets.
    lines = sum(math.ceil(width / WIDTH) for width in widths)
    return lines > _MOST_INLINE_LINES and sum(widths) > WIDTH

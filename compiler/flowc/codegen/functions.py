"""Moves an expression out of a flow, into a function of the variables that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from flowc.codegen.code import Code
from flowc.codegen.definedness import reads
from flowc.codegen.frame import Frame
from flowc.codegen.symbols import FunctionDef
from flowc.ir.expressions import Expr, Inputs, Item, Name, Task, Variable, Visits


def names_read(exprs: Iterable[Expr], frame: Frame) -> list[Name]:
    found = (name for expr in exprs for name, _ in reads(expr, frame.defined))
    return list(dict.fromkeys(found))


def extract(
    frame: Frame,
    words: str,
    names: list[Name],
    result: str,
    write: Callable[[Frame], Code],
    is_async: bool = False,
) -> tuple[str, list[Code]]:
    """Adds a function that returns what `write` gives. Its name, and its arguments."""
    unit, inner = frame.unit, Frame(frame.unit, frame.defined)
    variables = [name for name in names if isinstance(name, Variable | Item)]
    variables.sort(key=lambda v: (isinstance(v, Item), not isinstance(v, Inputs)))
    parameters = [
        f"{inner.name(v)}: {inner.annotation(v, v not in frame.defined)}"
        for v in variables
    ]
    arguments = [Code(frame.name(variable)) for variable in variables]
    if is_async or any(isinstance(name, Task | Visits) for name in names):
        parameters.insert(0, f"run: {unit.module.library.name('Run')}")
        arguments.insert(0, Code("run"))
    name, code = unit.function_name(words), write(inner)
    header = f"{'async ' * is_async}def {name}({', '.join(parameters)}) -> {result}:"
    unit.functions.append(
        FunctionDef(header, [f"return {'await ' * is_async}{code.item}"])
    )
    return name, arguments

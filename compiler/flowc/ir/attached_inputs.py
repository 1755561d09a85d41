"""Which inputs each agent attaches, so that a run can refuse a file before any call."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.ir.expressions import (
    Attribute,
    Const,
    Default,
    Expr,
    Index,
    Inputs,
    Item,
    OrNull,
)
from flowc.ir.spec import Spec
from flowc.ir.steps import Agent, Step, Subworkflow, ValuePath


def attached_inputs(spec: Spec) -> dict[str, list[ValuePath]]:
    """By the agent's label, within sub-workflows too. Each path starts at an input."""
    found: dict[str, list[ValuePath]] = {}
    for name, step in spec.steps.items():
        if isinstance(step, Agent):
            found[name] = [p for one in step.attach for p in _paths(one, (), step)]
        elif isinstance(step, Subworkflow) and (given := step.arguments):
            for label, inner in attached_inputs(step.spec).items():
                found[f"{name}/{label}"] = [
                    path
                    for key, *rest in inner
                    if isinstance(key, str) and key in given
                    for path in _paths(given[key], tuple(rest), step)
                ]
    return {label: paths for label, paths in found.items() if paths}


def _paths(expr: Expr, rest: ValuePath, step: Step) -> Iterator[ValuePath]:
    """None for a value that is only known as the run goes."""
    match expr:
        case Inputs() if rest:
            yield rest
        case Item() if step.for_each:
            yield from _paths(step.for_each.expr, (None, *rest), step)
        case Attribute(owner, name):
            yield from _paths(owner, (name, *rest), step)
        case Index(owner, Const(int(index))):
            yield from _paths(owner, (index, *rest), step)
        case Default() | OrNull():
            yield from _paths(expr.operands[0], rest, step)

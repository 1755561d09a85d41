"""Types an agent's `attach`, and the arguments of its `validate`."""

from __future__ import annotations

from dataclasses import replace

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import StepDecl
from flowc.ir import types
from flowc.ir.expressions import Expr
from flowc.ir.scalars import FILE
from flowc.ir.types import ListOf, Nullable, Union
from flowc.syntax import Node

_FILES = Union((FILE, ListOf(Nullable(FILE))))


def check_attachments(
    step: StepDecl, scope: Scope, checker: TemplateChecker
) -> tuple[Expr, ...]:
    if (written := step.settings.get("attach")) is None:
        return ()
    nodes = written.items if isinstance(written.value, list) else [written]
    return tuple(_attachment(node, scope, checker) for node in nodes)


def _attachment(node: Node, scope: Scope, checker: TemplateChecker) -> Expr:
    problems = checker.problems
    count = len(checker.problems)
    found = checker.expression(node, scope)
    for index, problem in enumerate(problems[count:], count):
        if problem.code == "maybe-undefined":
            hint = "To attach nothing in that case, add `| default([])`."
            problems[index] = replace(problem, hint=hint)
    if not types.fits(found.type, _FILES):
        problems.error(
            node.span,
            "type-mismatch",
            f"`attach` needs a file or a list of them, and this is {types.describe(found.type)}",
            "Name an input or a function's result of the type `file`, and not a path.",
        )
    return found


def check_validator_arguments(
    step: StepDecl, scope: Scope, checker: TemplateChecker
) -> dict[str, Expr]:
    written = step.settings.get("validate")
    given = written.get("with") if written else None
    return {
        key: checker.data(node, scope, key)
        for key, node in (given.fields if given else {}).items()
        if not node.is_blank
    }

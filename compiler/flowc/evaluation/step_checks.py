"""Checks `call` and `answers` against a spec's steps, as far as the spec alone tells."""

from __future__ import annotations

from flowc.diagnostics import Problems, listed, suggest
from flowc.evaluation.plan import every_step, step_names
from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.steps import Agent, Function, Question
from flowc.ir.types import Enum
from flowc.source import Span
from flowc.syntax import Node

_ACTING_HINT = (
    "Add it to `call` if it may run for every row and variant, "
    "or mark it `readOnly: true` in the spec if it changes nothing."
)


def check_functions(
    spec: Spec, call: frozenset[str], span: Span, problems: Problems
) -> None:
    """An agent's tools are known only once they are imported, when the evaluation starts."""
    acting = [
        "/".join(path)
        for path, step in every_step(spec)
        if isinstance(step, Function) and not step.read_only
        if not call & {*step_names(path), str(step.function)}
    ]
    if acting:
        report_acting(acting, span, problems)


def report_acting(names: list[str], span: Span, problems: Problems) -> None:
    verb = "are" if names[1:] else "is"
    message = f"{listed(names)} may act on the world, and {verb} not under `call`"
    problems.error(span, "missing-key", message, _ACTING_HINT)


def check_call_names(specs: list[Spec], names: list[Node], problems: Problems) -> None:
    steps = [each for spec in specs for each in every_step(spec)]
    if any(isinstance(s, Agent) and (s.plugins or s.servers) for _, s in steps):
        return  # It may be a tool's.
    known = {name: None for path, _ in steps for name in sorted(step_names(path))}
    functions = {str(s.function) for _, s in steps if isinstance(s, Function)}
    for node in names:
        if node.text not in known and node.text not in functions:
            message = f"there is no step named `{node.text}`"
            problems.error(
                node.span, "unknown-step", message, suggest(node.text, known)
            )


def check_answers(
    specs: list[Spec], answers: dict[str, Node], span: Span, problems: Problems
) -> None:
    questions: dict[str, tuple[str, ...]] = {}
    for spec in specs:
        for path, step in every_step(spec):
            if isinstance(step, Question):
                yields = step.ref.yields
                choices = yields.values if isinstance(yields, Enum) else ()
                questions[path[-1]] = tuple(map(str, choices))
            elif isinstance(step, Agent):
                for tool in step.tool_options.approve_tools or ():
                    questions[f"{path[-1]}.{tool}"] = "approve", "deny"
    if unanswered := [name for name in questions if name not in answers]:
        message = f"nobody answers {listed(unanswered, 'or')}, so a row that gets there scores 0"
        problems.warning(span, "missing-key", message, "Answer it under `answers`.")
    for name, answer in answers.items():
        options = questions.get(name)
        if options is None and not any(map(_has_team, specs)):
            hint = suggest(name, questions, "The spec asks nothing; remove it.")
            message = f"there is no question named `{name}`"
            problems.error(answer.head, "unknown-step", message, hint)
        elif options and answer.text.casefold() not in map(str.casefold, options):
            message = f"`{answer.text}` does not answer `{name}`"
            problems.error(
                answer.span, "bad-value", message, suggest(answer.text, options)
            )


def _has_team(spec: Spec) -> bool:
    """A team has questions of its own, such as `PlanReview`."""
    is_team = not isinstance(spec.flow, Graph)
    return is_team or any(map(_has_team, spec.subworkflows.values()))

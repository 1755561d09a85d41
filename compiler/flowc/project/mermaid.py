"""Draws a workflow as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import assert_never

from flowc.ir.graph import Graph, KeywordMatch, SelectionFunction
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Fail, Function, Question, Return, Step, Subworkflow
from flowc.ir.teams import DeepResearch, Handoff, Magentic

Arrow = tuple[StepRef, StepRef, str]

_UNTRUSTED = "stroke:#c62828,stroke-width:3px"
ON_ERROR = "on error"


def arrows(spec: Spec) -> list[Arrow]:
    """Each way from one step to the next, with its label."""
    start, end = spec.start, spec.end
    steps = [step.ref for step in spec.steps.values() if not step.ref.is_delegate]
    match flow := spec.flow:
        case Magentic(manager):
            rounds = [
                arrow
                for step in steps
                if step is not manager
                for arrow in ((manager, step, "instructs"), (step, manager, "reports"))
            ]
            return [(start, manager, ""), *rounds, (manager, end, "final answer")]
        case DeepResearch(roles):
            chain = [(a, b, "") for a, b in pairwise([start, *roles.values(), end])]
            return [*chain, (roles["critic"], roles["researcher"], "gaps")]
        case Handoff(edges):
            found = [(edge.source, edge.target, edge.label) for edge in edges]
            ending, label = steps, "answers"
        case Graph():
            found = list(_edges(flow))
            ending = flow.topology.sources[end]
            label = str(flow.aggregation or "")
            found += ((step, end, "") for step in steps if step.ends == "return")
        case _:
            assert_never(flow)
    drawn = {source for source, target, _ in found if target is end}
    return [*found, *((step, end, label) for step in ending if step not in drawn)]


def delegations(spec: Spec) -> list[tuple[StepRef, StepRef]]:
    """Each agent, with each step that it may ask."""
    agents = (step for step in spec.steps.values() if isinstance(step, Agent))
    return [(agent.ref, delegate) for agent in agents for delegate in agent.delegates]


def _edges(graph: Graph) -> Iterator[Arrow]:
    for edge in graph.edges:
        label = edge.label or (edge.when.text if edge.when else "")
        yield edge.source, edge.target, label
    for choice in graph.choices:
        match choice.selection:
            case None:
                otherwise = "otherwise"
            case KeywordMatch():
                otherwise = "by keywords"
            case SelectionFunction(function):
                otherwise = f"by {function}"
            case _:
                assert_never(choice.selection)
        for edge in choice.edges:
            yield edge.source, edge.target, edge.when.text if edge.when else otherwise
    for step, exits in graph.exits.items():
        if exits.on_error:
            yield step, exits.on_error, ON_ERROR


def flowchart(spec: Spec) -> str:
    nodes = {
        spec.start: '(["start"])',
        **{step.ref: _node(step) for step in spec.steps.values()},
        spec.end: '(["end"])',
    }
    ids = {step: f"n{number}" for number, step in enumerate(nodes)}
    lines = ["flowchart TD", *(f"    {ids[s]}{node}" for s, node in nodes.items())]
    for source, target, label in arrows(spec):
        words = f'|"{_plain(label)}"|' if label.strip() else ""
        lines.append(f"    {ids[source]} -->{words} {ids[target]}")
    lines += (f'    {ids[a]} -.->|"asks"| {ids[b]}' for a, b in delegations(spec))
    lines += _untrusted_styles(spec, ids)
    return "\n".join(lines) + "\n"


def _untrusted_styles(spec: Spec, ids: dict[StepRef, str]) -> Iterator[str]:
    """Marks the steps that see untrusted text, and the arrows that carry it."""
    exposed = [ids[step] for step in ids if step.sees_untrusted]
    if not exposed:
        return
    yield f"    classDef untrusted {_UNTRUSTED}"
    yield f"    class {','.join(exposed)} untrusted"
    is_team = not isinstance(spec.flow, Graph)

    def carries(source: StepRef, target: StepRef) -> bool:
        if source.is_start:
            return bool(spec.untrusted_inputs) and target.sees_untrusted
        is_given = source.gives_untrusted or (is_team and source.sees_untrusted)
        return is_given and (target.sees_untrusted or target.is_end)

    marked = [carries(source, target) for source, target, _ in arrows(spec)]
    marked += [a.sees_untrusted and b.sees_untrusted for a, b in delegations(spec)]
    if numbers := [str(number) for number, is_marked in enumerate(marked) if is_marked]:
        yield f"    linkStyle {','.join(numbers)} {_UNTRUSTED}"


def _node(step: Step) -> str:
    each = f" (for each of {step.for_each.text})" if step.for_each else ""
    name = f'"{_plain(step.ref.name + each)}"'
    match step:
        case Agent():
            return f"[{name}]"
        case Function():
            return f"[/{name}/]"
        case Subworkflow():
            return f"[[{name}]]"
        case Question():
            return f"{{{{{name}}}}}"
        case Return():
            return f"([{name}])"
        case Fail():
            return f"((({name})))"
        case _:
            assert_never(step)


def _plain(words: str) -> str:
    """Mermaid's entity codes keep quotes, HTML and Markdown from being read as such."""
    return re.sub(
        r"[^\w .,()=!?+/-]", lambda found: f"#{ord(found[0])};", " ".join(words.split())
    )

"""Which of a spec's routes the cases took."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.teams import DeepResearch, Handoff, Magentic
from flowc.project.mermaid import ON_ERROR, arrows, delegations
from flowc.project.visits import Trace, declared_label, ended_silently


class Route(NamedTuple):
    source: str
    """With its path, in a sub-workflow."""
    target: str
    label: str
    is_taken: bool


def routes(spec: Spec, traces: Iterable[Trace]) -> list[Route]:
    """The spec's own routes, and those of each sub-workflow that a case went into."""
    traces = list(traces)
    visits = [visit for trace in traces for visit in trace.walk()]
    whole = [v for trace in traces if _has_result(trace) for v in trace.walk()]
    labels = {visit: declared_label(visit) for visit in visits}
    taken = {(labels[v], e["to"]) for v in visits for e in v.of_type("route_chosen")}
    taken |= {(labels[before], v.name) for v in visits for before in v.after}
    taken |= {(labels[v.owner], v.name) for v in visits if v.owner}
    entered = {labels[visit.owner] for visit in visits if visit.owner}

    def within(spec: Spec, prefix: str) -> Iterator[Route]:
        own = (visit for visit in whole if labels[visit] == prefix + visit.name)
        end = spec.end.name
        taken.update((labels[v], end) for v in own if ended_silently(v, spec))
        asks = {(agent.name, step.name): "" for agent, step in delegations(spec)}
        for (source, target), label in (_choices(spec) | asks).items():
            source = prefix + source
            yield Route(source, target, label, (source, target) in taken)
        for name, inner in spec.subworkflows.items():
            if prefix + name in entered:
                yield from within(inner, f"{prefix}{name}/")

    return list(within(spec, ""))


def _has_result(trace: Trace) -> bool:
    return any(event.data.get("status") == "completed" for event in trace.events)


def _choices(spec: Spec) -> dict[tuple[str, str], str]:
    """The ways that a run may or may not go. Two between the same steps are one."""
    match flow := spec.flow:
        case DeepResearch(roles):
            critic = roles["critic"].name
            return {
                (critic, roles["researcher"].name): "gaps",
                (critic, roles["synthesizer"].name): "",
            }
        case Magentic() | Handoff():
            return {
                (source.name, target.name): ""
                for source, target, _ in arrows(spec)
                if not source.is_start and not target.is_end
                if isinstance(flow, Handoff) or source is flow.manager
            }
        case Graph():
            # Beside an edge that is always taken, one to `$end` decides nothing.
            idle = {(edge.source, spec.end) for edge in flow.edges if not edge.when}
            edges = [
                e for e in flow.edges if e.when and (e.source, e.target) not in idle
            ]
            edges += (edge for choice in flow.choices for edge in choice.edges)
            on_error = {
                (step.name, exits.on_error.name): ON_ERROR
                for step, exits in flow.exits.items()
                if exits.on_error
            }
            return on_error | {
                (e.source.name, e.target.name): f"when {e.when.text}" if e.when else ""
                for e in edges
            }
        case _:
            assert_never(flow)

"""Which of a spec's routes the cases took."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowc.analysis.checked import Checked
from flowc.project.mermaid import arrows
from flowc.project.visits import Trace, ended_silently


class Route(NamedTuple):
    source: str
    """With its path, in a sub-workflow."""
    target: str
    label: str
    is_taken: bool


def routes(checked: Checked, traces: Iterable[Trace]) -> list[Route]:
    """The spec's own routes, and those of each sub-workflow that a case went into."""
    traces = list(traces)
    visits = [visit for trace in traces for visit in trace.walk()]
    whole = [v for trace in traces if _has_result(trace) for v in trace.walk()]
    taken = {(v.step, e["to"]) for v in visits for e in v.of_type("route_chosen")}
    taken |= {(before.step, visit.name) for visit in visits for before in visit.after}
    entered = {visit.owner.step for visit in visits if visit.owner}

    def within(checked: Checked, prefix: str) -> Iterator[Route]:
        own = (visit for visit in whole if visit.step == prefix + visit.name)
        end = checked.spec.wiring.end.name
        taken.update((v.step, end) for v in own if ended_silently(v, checked))
        for (source, target), label in _choices(checked).items():
            source = prefix + source
            yield Route(source, target, label, (source, target) in taken)
        for name, step in checked.spec.steps.items():
            if step.inner and prefix + name in entered:
                yield from within(step.inner, f"{prefix}{name}/")

    return list(within(checked, ""))


def _has_result(trace: Trace) -> bool:
    return any(event.data.get("status") == "completed" for event in trace.events)


def _choices(checked: Checked) -> dict[tuple[str, str], str]:
    """The ways that a run may or may not go. Two between the same steps are one."""
    spec = checked.spec
    wiring, roles = spec.wiring, spec.roles
    if spec.kind == "DeepResearch":
        critic = roles["critic"].name
        return {
            (critic, roles["researcher"].name): "gaps",
            (critic, roles["synthesizer"].name): "",
        }
    if spec.kind in ("Magentic", "Handoff"):
        return {
            (source.name, target.name): ""
            for source, target, _ in arrows(checked)
            if source is not wiring.start and target is not wiring.end
            if source is roles.get("manager", source)
        }
    # Beside an edge that is always taken, one to `$end` decides nothing.
    idle = {(edge.source, wiring.end) for edge in wiring.edges if not edge.when}
    edges = [e for e in wiring.edges if e.when and (e.source, e.target) not in idle]
    edges += (edge for choice in wiring.choices for edge in choice.edges)
    return {
        (e.source.name, e.target.name): f"when {e.when.text}" if e.when else ""
        for e in edges
    }

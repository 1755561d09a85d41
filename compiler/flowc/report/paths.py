"""The steps and edges of each workflow in a run, and which of them the run took."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.teams import DeepResearch, Magentic
from flowc.project.mermaid import arrows, delegations
from flowc.project.visits import Trace, Visit, ended_silently

START, END = "", "$end"
"""No step can have either name."""

Pair = tuple[str, str]


@dataclass
class Path:
    scope: str
    """The sub-workflow's step, or empty for the outermost workflow."""
    visits: dict[str, list[Visit]]
    """By step. Empty for a step that never ran."""
    taken: Counter[Pair]
    labels: dict[Pair, str] = field(default_factory=dict)
    """Every edge, taken or not."""
    spec: Spec | None = None
    """The spec, if it is at hand and could have given this run."""


def paths(trace: Trace, spec: Spec | None, has_result: bool) -> list[Path]:
    scopes: dict[str, list[Visit]] = defaultdict(list, {"": []})
    for visit in trace.walk():
        if not visit.is_item:
            around = _subworkflow_around(visit)
            scopes[around.step if around else ""].append(visit)
    return [
        _path(scope, visits, _spec_of(visits[0], spec) if visits else spec, has_result)
        for scope, visits in scopes.items()
    ]


def _subworkflow_around(visit: Visit) -> Visit | None:
    """A step that an agent calls belongs to the agent's own workflow."""
    return _subworkflow_around(visit.caller) if visit.caller else visit.owner


def _spec_of(visit: Visit, root: Spec | None) -> Spec | None:
    if (around := _subworkflow_around(visit)) is None:
        return root
    outer = _spec_of(around, root)
    return outer.subworkflows.get(around.name) if outer else None


def _path(scope: str, visits: list[Visit], spec: Spec | None, has_result: bool) -> Path:
    in_flow = [visit for visit in visits if not visit.caller]
    returned = {visit.owner for visit in in_flow if visit.kind == "return"}
    # A `return` cuts the other branches short, so only its own gets to the end.
    ended = {
        visit
        for visit in in_flow
        if _has_ended(visit, has_result)
        and (visit.kind == "return" or visit.owner not in returned)
    }
    path = Path(scope, {}, Counter(_moves(in_flow, ended)))
    for visit in visits:
        path.visits.setdefault(visit.name, []).append(visit)
    if spec and _fits(path, spec, edges := _edges(spec)):
        path.spec = spec
        path.labels = edges
        path.visits = {name: path.visits.get(name, []) for name in spec.steps}
        path.taken.update(
            (visit.name, END)
            for visit in in_flow
            if visit in ended and ended_silently(visit, spec)
        )
        if isinstance(spec.flow, Magentic):
            manager = spec.flow.manager.name
            path.taken.pop((manager, manager), None)
    path.taken.update((v.caller.name, v.name) for v in visits if v.caller)
    path.labels |= {pair: "" for pair in path.taken if pair not in path.labels}
    return path


def _moves(visits: list[Visit], ended: set[Visit]) -> Iterator[Pair]:
    followed = {earlier for visit in visits for earlier in visit.after}
    for visit in visits:
        sources = [earlier.name for earlier in visit.after] or [START]
        yield from ((source, visit.name) for source in sources)
        chose_to = any(e["to"] == END for e in visit.of_type("route_chosen"))
        if chose_to or (visit in ended and visit not in followed):
            yield visit.name, END


def _has_ended(visit: Visit, has_result: bool) -> bool:
    """Whether the workflow that it is a step of ran to its end."""
    return visit.owner.status == "completed" if visit.owner else has_result


def _edges(spec: Spec) -> dict[Pair, str]:
    edges: dict[Pair, str] = {}
    for source, target, label in arrows(spec):
        pair = (START if source.is_start else source.name, target.name)
        # Below a step, its own name in a condition goes without saying.
        words = " ".join(label.split()).removeprefix(f"{source.name}.")
        if not isinstance(spec.flow, Graph | DeepResearch):
            words = ""
        edges[pair] = " or ".join(filter(None, (edges.get(pair), words)))
    return edges | {(a.name, b.name): "asks" for a, b in delegations(spec)}


def _fits(path: Path, spec: Spec, edges: dict[Pair, str]) -> bool:
    if not path.visits.keys() <= spec.steps.keys():
        return False
    moves = {pair for pair in path.taken if pair[1] != END}
    return not isinstance(spec.flow, Graph) or moves <= edges.keys()

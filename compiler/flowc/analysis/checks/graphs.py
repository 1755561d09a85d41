"""Checks a Sequential, Conditional or Concurrent workflow."""

from __future__ import annotations

from dataclasses import replace

from flowc.analysis.checked import Checked, StepTemplates
from flowc.analysis.checks.delegates import check_delegates
from flowc.analysis.checks.early_ends import (
    check_nothing_follows,
    check_overtaken,
    has_no_end,
    join_results,
)
from flowc.analysis.checks.loops import check_loops
from flowc.analysis.checks.max_visits import check_max_visits
from flowc.analysis.checks.null_items import spread_null_items
from flowc.analysis.checks.reads import check_reads, check_take_part
from flowc.analysis.checks.result import aggregated, check_last_step, check_outputs
from flowc.analysis.checks.routes import check_routes, type_all_conditions
from flowc.analysis.checks.stale_reads import check_stale_reads
from flowc.analysis.checks.steps import check_step, scope_before
from flowc.analysis.checks.variables import (
    check_variable_races,
    scope_after,
    type_assignments,
)
from flowc.analysis.expressions.scope import Read
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.graph.exits import ExitConditions
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.bdd import Bdd
from flowc.ir.expressions import INVALID, Result
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Topology


def check_graph(checked: Checked, checker: TemplateChecker) -> None:
    spec, problems = checked.spec, checker.problems
    check_nothing_follows(spec, problems)
    exits = _exits(spec)
    drawn = draw(spec)
    spread_null_items(spec, drawn)
    edge_scopes = type_all_conditions(exits, drawn, spec, checker)
    if spec.wiring.whole:
        check_reachable(spec, drawn, problems)
        checked.paths = _follow(spec, drawn, exits, problems)
    paths, variable_reads = checked.paths, {}
    read_by_delegates = check_delegates(checked, checker)
    for declared in spec.wired:
        step = declared.ref
        scope = scope_before(step, spec, paths)
        checked.templates[step] = check_step(declared, scope, checker, in_team=False)
        after = scope_after(step, spec)
        after.defined |= edge_scopes[step].defined
        checked.templates[step].assignments = type_assignments(
            declared, spec, after, checker
        )
        edge_scopes[step].reads += after.reads
        variable_reads[step] = [
            read for s in (scope, after, edge_scopes[step]) for read in s.variable_reads
        ]
        for delegate in declared.all_delegates:
            variable_reads[step] += read_by_delegates.get(delegate, ())
        if paths:
            selections = (choice for choice in exits[step].choices if choice.selection)
            edge_scopes[step].reads += (
                Read(step, c.span, guarded=False) for c in selections
            )
            _check_reads(spec, scope.reads, step, paths, problems)
            check_reads(edge_scopes[step].reads, step, paths, problems, after=True)
            reads = [*scope.reads, *edge_scopes[step].reads]
            check_stale_reads(reads, step, paths, problems)
    if paths:
        check_variable_races(spec, variable_reads, paths, problems)
    _check_end(checked, checker)
    join_results(checked)


def _check_reads(
    spec: SpecDecl, reads: list[Read], at: StepRef, paths: Paths, problems: Problems
) -> None:
    check_reads(reads, at, paths, problems)
    if spec.kind == "Concurrent" and at in paths.runs:
        check_take_part(reads, paths, problems)


def draw(spec: SpecDecl) -> Topology:
    """The graph as it is written, whatever its conditions say."""
    return _topology(
        spec, [(edge.source, edge.target) for edge in spec.wiring.all_edges]
    )


def check_reachable(spec: SpecDecl, drawn: Topology, problems: Problems) -> None:
    """Reports where each cut-off part begins; the rest follows from that."""
    lost = [step for step in spec.refs if step not in drawn.index]
    leads: dict[StepRef, list[StepRef]] = {step: [] for step in lost}
    for edge in spec.wiring.all_edges:
        leads.get(edge.source, []).append(edge.target)
    led_to = {target for targets in leads.values() for target in targets}
    explained: set[StepRef] = set()
    for step in sorted(lost, key=led_to.__contains__):
        if step in explained:
            continue
        if spec.kind == "Concurrent":
            hint = "Add it to `participantAgents`, or remove it."
            problems.warning(
                step.span, "unreachable", f"`{step.name}` takes no part", hint
            )
        else:
            hint = "Add an edge to it under `orchestration`, or remove it."
            problems.error(
                step.span,
                "unreachable",
                f"no path from the start leads to `{step.name}`",
                hint,
            )
        waiting = [step]
        while waiting:
            if (reached := waiting.pop()) not in explained:
                explained.add(reached)
                waiting += leads.get(reached, [])


def _exits(spec: SpecDecl) -> dict[StepRef, ExitConditions]:
    wiring = spec.wiring
    exits = {step: ExitConditions(step) for step in (wiring.start, *spec.refs)}
    for edge in wiring.edges:
        exits[edge.source].edges.append(edge)
    for choice in wiring.choices:
        exits[choice.edges[0].source].choices.append(choice)
    for edge in wiring.error_edges:
        exits[edge.source].on_error = edge
    return exits


def _topology(spec: SpecDecl, arcs: list[tuple[StepRef, StepRef]]) -> Topology:
    wiring = spec.wiring
    ranks = {
        s: rank
        for rank, s in enumerate(
            dict.fromkeys([wiring.start, *_in_order(spec), wiring.end])
        )
    }
    return Topology(wiring.start, wiring.end, arcs, ranks)


def _in_order(spec: SpecDecl) -> list[StepRef]:
    """The order that breaks ties: the participants', or else the spec's."""
    first = (
        [edge.target for edge in spec.wiring.edges] if spec.kind == "Concurrent" else []
    )
    return list(dict.fromkeys([*first, *spec.refs]))


def _follow(
    spec: SpecDecl,
    drawn: Topology,
    exits: dict[StepRef, ExitConditions],
    problems: Problems,
) -> Paths | None:
    bdd = Bdd()
    end = spec.wiring.end
    sound = True
    for step in drawn.order:
        if step is not end:
            exits[step].solve(bdd, end)
            if not check_routes(exits[step], end, problems):
                sound = False
                exits[step].assume_sound(bdd, end)
    arcs = [(step, target) for step, own in exits.items() for target in own.leads]
    paths = Paths(_topology(spec, arcs), exits, bdd)
    if not check_loops(paths, problems if sound else Problems()):
        return None
    if sound:
        check_max_visits(spec, paths, problems)
        check_overtaken(paths, problems)
    return paths


def _check_end(checked: Checked, checker: TemplateChecker) -> None:
    spec, paths, problems = checked.spec, checked.paths, checker.problems
    end = spec.wiring.end
    output = spec.root.get("output")
    scope = scope_before(end, spec, paths)
    checked.templates[end] = StepTemplates(scope.previous or INVALID)
    if has_no_end(checked, problems):
        return
    if spec.kind == "Concurrent":
        checked.result = aggregated(checked, checked.templates[end].previous.type)
        scope = replace(scope, previous=Result(checked.result))
    if output:
        checked.output = checker.data(output, scope, "output")
        checked.result = checked.output.type
        if paths:
            _check_reads(spec, scope.reads, end, paths, problems)
    elif spec.root.get("outputFrom"):
        checked.result = check_outputs(checked, problems)
    elif spec.root.broken & {"output", "outputFrom", "?"}:
        checked.result = types.UNKNOWN
    elif paths and spec.kind != "Concurrent":
        checked.result = check_last_step(spec, paths, scope, problems)

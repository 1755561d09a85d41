"""The conditions on edges: each can hold, and together they leave no gap."""

from __future__ import annotations

from collections import defaultdict

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.graph.exits import ExitConditions
from flowc.analysis.graph.paths import common_facts, unchanged
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.bdd import FALSE
from flowc.ir.expressions import Access, Expr, IsDefined, Not, StepError
from flowc.ir.operations import conjuncts, proved, value_of
from flowc.ir.step_ref import StepRef
from flowc.ir.topology import Topology


def type_all_conditions(
    exits: dict[StepRef, ExitConditions],
    drawn: Topology,
    spec: SpecDecl,
    checker: TemplateChecker,
) -> dict[StepRef, Scope]:
    """In the order of the graph, as a condition may rely on those that led to it."""
    scopes = {}
    arriving = defaultdict[StepRef, list[frozenset[Expr]]](list)
    for step in dict.fromkeys([*filter(exits.__contains__, drawn.order), *exits]):
        ways = arriving[step]
        cycles = drawn.around(step) if step in drawn.index else ()
        known = common_facts(ways)
        for cycle in cycles:
            if cycle.is_irreducible:
                known = frozenset()
            elif step in cycle.entries:
                known = unchanged(known, cycle.members)
        known = unchanged(known, {step})
        scopes[step] = _type_conditions(exits[step], spec, checker, known)
        for target, shown in exits[step].shown_by_edges():
            # Whether a step has run is for the paths to say.
            parts = (fact for fact in shown if isinstance(fact, Access | Not))
            arriving[target].append(known.union(parts))
    return scopes


def _type_conditions(
    exits: ExitConditions,
    spec: SpecDecl,
    checker: TemplateChecker,
    known: frozenset[Expr],
) -> Scope:
    """Seen from an edge, `previous` is the step that it leaves."""
    scope = Scope(spec.symbols, previous=value_of(exits.step), defined=known)
    succeeded = Not(IsDefined(StepError(exits.step)))
    for edge in exits.edges:
        if edge.when:
            exits.when[edge] = checker.condition(edge.when, scope, frozenset())
    for choice in exits.choices:
        defined = frozenset[Expr]()
        for edge in choice.edges:
            if edge.when:
                exits.when[edge] = checker.condition(edge.when, scope, defined)
                when = exits.when[edge].expr
                defined |= proved(when, False)
                if succeeded in conjuncts(when, False) and not exits.step.may_be_null:
                    defined |= {value_of(exits.step)}
    return scope


def check_routes(exits: ExitConditions, end: StepRef, problems: Problems) -> bool:
    """Whether the step's edges are sound, so that the paths through them mean something."""
    if any(
        e.type is types.UNKNOWN
        for when in exits.when.values()
        for e in when.expr.walk()
    ):
        return False
    count = len(problems)
    step = exits.step
    for edge, taken in exits.taken.items():
        if taken == FALSE:
            never = exits.holds.get(edge) == FALSE
            why = (
                "its condition can never hold"
                if never
                else "the routes above it take every such case"
            )
            problems.error(
                edge.when.span if edge.when else edge.span,
                "dead-route",
                f"the route to `{edge.target.name}` can never be taken: {why}",
                "Mend the condition, or remove the route. The first `when` that holds wins.",
            )
    if len(problems) > count:
        return False
    for choice, uncovered in exits.uncovered.items():
        if uncovered != FALSE:
            case = exits.guards.example(uncovered)
            message = f"no route from `{step.name}` is taken when {case or 'every `when` is false'}"
            hint = "Add a route for that, or end with one that has no `when`."
            problems.error(choice.span, "missing-route", message, hint)
    may_end = any(edge.target is end for edge in exits.edges)
    if (
        exits.edges
        and not exits.choices
        and end in exits.leads_by_edges
        and not may_end
    ):
        case = exits.guards.example(exits.leads_by_edges[end])
        message = f"no edge from `{step.name}` is taken when {case or 'every `when` is false'}"
        first = exits.edges[0]
        hint = "Add an edge for that case, or one to `$end`."
        problems.error(
            first.when.span if first.when else first.span,
            "missing-route",
            message,
            hint,
        )
    return len(problems) == count

"""Why a step went where it did: each part of its conditions, with the values it read.

No event holds this, so it is worked out again from the recorded values, and only while
the spec is as it was.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flowc.codegen.json_expressions import is_fetched
from flowc.diagnostics import clipped
from flowc.ir.expressions import Expr, Logical, StepError, Visits
from flowc.ir.graph import Edge, Graph
from flowc.ir.printing import spell, spell_step
from flowc.ir.spec import Spec
from flowc.project.evaluation import Known, Undefined, evaluate, operands
from flowc.project.visits import Visit
from flowc.report.paths import END

_LONGEST_VALUE = 80


@dataclass
class Term:
    text: str
    holds: bool | None
    """None if the record does not tell."""
    values: list[str]


@dataclass
class Condition:
    target: str
    text: str
    holds: bool | None
    terms: list[Term]

    @property
    def reason(self) -> str:
        """The parts that held, if there were others that might have."""
        held = [term.text for term in self.terms if term.holds]
        return ", ".join(held) if self.holds and self.terms[1:] else ""


def in_words(target: str) -> str:
    return "the end" if target == END else target


def conditions(
    visits: list[Visit], spec: Spec, given: Known
) -> Iterator[tuple[Visit, list[Condition]]]:
    """`visits` are those of one run of the workflow, and `given` what it started with."""
    if not isinstance(spec.flow, Graph):
        return
    known: dict[str, Any] = dict(given)
    for name, step in spec.steps.items():
        if not step.ref.is_delegate:
            known |= {spell_step(name): None, spell(Visits(step.ref)): 0}
        known[spell(StepError(step.ref))] = None
    ended = (visit for visit in visits if visit.end is not None)
    for visit in sorted(ended, key=lambda visit: visit.ending):
        ref = spec.steps[visit.name].ref
        failed = visit.status == "failed"
        known[spell_step(visit.name)] = None if failed else visit.value
        known[spell(StepError(ref))] = visit.error if failed else None
        known[spell(Visits(ref))] = visit.number
        went = {event["to"] for event in visit.of_type("route_chosen")}
        if failed and ref.has_error_route:
            continue
        if went and (exits := spec.flow.exits.get(ref)):
            groups = [[edge] for edge in spec.flow.edges if edge.source is ref]
            groups += (list(choice.edges) for choice in exits.choices)
            # A step that only one edge leads to shows that this edge was taken.
            ways = Counter(edge.target.name for edges in groups for edge in edges)
            sure = {name for name in went if ways[name] == 1}
            found = [c for edges in groups for c in _tried(edges, sure, spec, known)]
            # A value whose secret is masked may not give what it gave in the run.
            if all(one.target in (*went, END) for one in found if one.holds):
                yield visit, found


def _tried(
    edges: list[Edge], taken: set[str], spec: Spec, known: Known
) -> Iterator[Condition]:
    """Of several routes, none is tried after the first that holds."""
    for edge in edges:
        if edge.when:
            holds = _holds(edge.when.expr, spec, known)
            terms = [_term(each, spec, known) for each in _terms(edge.when.expr)]
            if holds is None and edge.target.name in taken:
                holds = True
                _settle(terms)
            yield Condition(edge.target.name, edge.when.text, holds, terms)
            if holds:
                return


def _settle(terms: list[Term]) -> None:
    """Their condition held, which the known ones did not decide. So a last one did."""
    unknown = [term for term in terms if term.holds is None]
    if len(unknown) == 1:
        unknown[0].holds = True


def _terms(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Logical):
        for term in expr.terms:
            yield from _terms(term)
    else:
        yield expr


def _term(expr: Expr, spec: Spec, known: Known) -> Term:
    values = [
        f"{name} is {clipped(json.dumps(value, ensure_ascii=False), _LONGEST_VALUE)}"
        for name, value in operands(expr, spec, known)
        if value is not None
    ]
    return Term(spell(expr), _holds(expr, spec, known), values)


def _holds(expr: Expr, spec: Spec, known: Known) -> bool | None:
    if isinstance(expr, Logical):
        deciding = expr.op == "or"
        verdicts = {_holds(term, spec, known) for term in expr.terms}
        if deciding in verdicts:
            return deciding
        return None if None in verdicts else not deciding
    if any(is_fetched(one) and spell(one) not in known for one in expr.walk()):
        return None
    try:
        return bool(evaluate(expr, spec, known))
    except Undefined:
        return None

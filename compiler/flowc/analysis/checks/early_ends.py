"""The `return` and `fail` steps: nothing follows one, and the results make one type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from flowc.analysis.checked import Checked
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import Expr, ObjectLiteral
from flowc.ir.scalars import STRING
from flowc.ir.types import Field, Record


def check_nothing_follows(spec: SpecDecl, problems: Problems) -> None:
    for edge in spec.wiring.all_edges:
        if edge.source.ends and (edge.when or not edge.target.is_end):
            message = f"`{edge.source.name}` ends the run, so nothing can follow it"
            problems.error(edge.span, "dead-route", message, "Remove the edge.")
            spec.wiring.whole = False
    for step, span in spec.output_from.items():
        if step.ends:
            message = (
                f"`{step.name}` ends the run by itself, so `outputFrom` never has it"
            )
            problems.error(span, "never-defined", message, "Remove it from the list.")


def check_overtaken(paths: Paths, problems: Problems) -> None:
    """A step that is only ever ready together with an early end would never start."""
    topology, bdd = paths.topology, paths.bdd
    for source in (step for step in topology.order if not step.is_end):
        leads = paths.exits[source].leads
        own = [to for to in leads if topology.sources[to] == [source] and not to.is_end]
        ends = [to for to in own if to.ends]
        for target in own if ends else ():
            first = [
                e for e in ends if topology.precedence(e) < topology.precedence(target)
            ]
            if bdd.implies(leads[target], bdd.any(leads[end] for end in first)):
                winner = next(e for e in first if bdd.overlap(leads[e], leads[target]))
                message = f"`{target.name}` can never run, as `{winner.name}` ends the run first"
                hint = f"Put `{winner.name}` after it, or give the two edges conditions that differ."
                span = paths.exits[source].span_to(target)
                problems.error(span, "dead-route", message, hint)


def has_no_end(checked: Checked, problems: Problems) -> bool:
    """Whether every path stops at a `return` or a `fail`."""
    spec, paths = checked.spec, checked.paths
    if paths is None or paths.topology.sources[spec.wiring.end]:
        return False
    for key in ("output", "outputFrom"):
        if node := spec.root.get(key):
            message = (
                f"`{key}` does nothing, as every path ends at a `return` or a `fail`"
            )
            problems.warning(node.head, "unused-key", message, "Remove it.")
    checked.result = types.NOTHING
    spec.output_from = {}
    return True


def join_results(checked: Checked) -> None:
    """The run's type is the union of its results."""
    checked.result_at_end = checked.result
    paths = checked.paths
    returns = {
        step: own.result
        for step, own in checked.templates.items()
        if own.result and (paths is None or step in paths.runs)
    }
    if returns:
        output = [checked.output] if checked.output else []
        results = _sharing_classes([*output, *returns.values()], "output")
        if output:
            checked.output = results.pop(0)
            checked.result_at_end = checked.output.type
        for step, result in zip(returns, results):
            checked.templates[step].result = result
            step.type = types.non_null(result.type)
        checked.result = types.union(
            [checked.result_at_end, *(r.type for r in results)]
        )
    if checked.result is types.NOTHING:
        checked.result = STRING


def _sharing_classes(values: Sequence[Expr], name: str) -> list[Expr]:
    """Mappings with the same keys get one class, whose fields can hold those of each."""
    alike: dict[frozenset[str], dict[int, ObjectLiteral]] = defaultdict(dict)
    for place, value in enumerate(values):
        if isinstance(value, ObjectLiteral):
            alike[frozenset(value.keys)][place] = value
    found = list(values)
    for group in alike.values():
        rows = [dict(zip(one.keys, one.values)) for one in group.values()]
        own = name if len(alike) == 1 else group[min(group)].type.name
        columns = {
            key: _sharing_classes([row[key] for row in rows], f"{own} {key}")
            for key in rows[0]
        }
        fields = {k: Field(types.union(v.type for v in c)) for k, c in columns.items()}
        record = Record(own, fields)
        for row, (place, one) in enumerate(group.items()):
            entries = tuple(columns[key][row] for key in one.keys)
            found[place] = replace(one, values=entries, type=record)
    return found

"""Every path ends with exactly one result."""

from __future__ import annotations

from flowc.analysis.checked import Checked
from flowc.analysis.expressions.lookup import lacks_value
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl
from flowc.diagnostics import Problems, listed
from flowc.ir import types
from flowc.ir.imports import Import
from flowc.ir.scalars import SCALARS, STRING
from flowc.ir.types import ByName, Type

_HINT = "Say what the result is with the root's `output` or `outputFrom`."


def aggregated(checked: Checked, answers: Type) -> Type:
    """What a Concurrent workflow makes of its participants' answers."""
    strategy = checked.spec.wiring.aggregation
    if not isinstance(answers, ByName) or strategy == "Collect":
        return answers
    if isinstance(strategy, Import):
        return types.ANY_JSON
    return STRING if strategy == "Merge" else types.union(answers.entries.values())


def check_outputs(checked: Checked, problems: Problems) -> Type:
    """The result under `outputFrom`, which leaves out a step that gave no value."""
    spec, paths = checked.spec, checked.paths
    steps = spec.output_from
    # In any other graph, a step that never runs has been reported.
    if paths is None or (
        spec.kind != "Concurrent" and steps.keys() - paths.runs.keys()
    ):
        return types.UNKNOWN
    end = spec.wiring.end
    sound = [s for s in steps if s in paths.runs and not s.may_be_undefined]
    succeeds = {s: paths.bdd.both(paths.runs[s], -paths.exits[s].failed) for s in sound}
    unsure = [
        s
        for s in steps
        if s not in sound
        or not paths.surely_before(s, end)
        or (s.has_error_route and not paths.whenever(end, succeeds[s]))
    ]
    any_runs = paths.bdd.any(succeeds.values())
    if len(unsure) == len(steps) and not paths.whenever(end, any_runs):
        message = f"the run can end without a value from {listed((s.name for s in steps), 'or')}"
        hint = "List a step of every path, or use `output` with `| default(…)`."
        problems.error(steps[unsure[0]], "no-result", message, hint)
    return ByName(
        "output", {s.name: s.type for s in steps}, frozenset(s.name for s in unsure)
    )


def check_last_step(
    spec: SpecDecl, paths: Paths, scope: Scope, problems: Problems
) -> Type:
    end = paths.topology.end
    if pair := paths.joined_together(end):
        message = f"the run can end at both `{pair[0].name}` and `{pair[1].name}`, with two results"
        problems.error(
            paths.exits[pair[1]].span_to(end),
            "two-results",
            message,
            "Join the branches, or say what the result is with `output` or `outputFrom`.",
        )
        return types.UNKNOWN
    for last in paths.topology.sources[end]:
        if paths.may_lack_value(last, end):
            message = f"the run ends with no result if {lacks_value(last)}"
            keys = spec.steps[last.name].settings
            cause = "workflow" if "workflow" in keys else "output"
            cause = "continueOnError" if last.may_fail else cause
            setting = keys["onError" if last.has_error_route else cause]
            problems.error(setting.span, "no-result", message, _HINT)
    return scope.previous.type if scope.previous else types.UNKNOWN


def check_root_output(spec: SpecDecl, problems: Problems) -> None:
    output = spec.root.get("output")
    if output and (second := spec.root.get("outputFrom")):
        message = "`output` and `outputFrom` both say what the result is"
        problems.error(second.head, "two-results", message, "Keep one of them.")
    named = spec.types.by_name
    words = [
        n.text.removesuffix("?") for n in (output.fields.values() if output else ())
    ]
    are_types = words and all(word in SCALARS or word in named for word in words)
    if output and (are_types or output.text in named):
        message = (
            "the root's `output` holds templates, so these words would be the result"
        )
        hint = 'Declare types under an agent\'s `output`, and read them here: "{{ Agent.field }}".'
        problems.warning(output.head, "types-as-result", message, hint)

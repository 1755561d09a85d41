"""Types the defaults of `vars` and each `set`, and finds the races between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from flowc.analysis.checked import Checked
from flowc.analysis.checks.steps import typed_as
from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl, StepDecl
from flowc.analysis.resolve.variables import templated_defaults
from flowc.diagnostics import Problems, suggest
from flowc.ir import types
from flowc.ir.expressions import Attribute, Expr, Vars
from flowc.ir.operations import value_of
from flowc.ir.step_ref import StepRef
from flowc.ir.types import Nullable
from flowc.source import Span


def type_starting_values(spec: SpecDecl, checker: TemplateChecker) -> dict[str, Expr]:
    templates = templated_defaults(spec.root.get("vars"))
    for name, node in spec.section("vars").items():
        is_known = spec.vars.fields[name].type is not types.UNKNOWN
        if is_known and name in spec.vars.required and name not in templates:
            checker.problems.error(
                node.head,
                "missing-key",
                f"the variable `{name}` has no `default`",
                'Give it its first value, as in `{type: string, default: ""}`.',
            )
    scope = Scope(spec.symbols, has_task=False, has_steps=False, has_vars=False)
    return {
        name: typed_as(node, spec.vars.fields[name].type, f"`{name}`", scope, checker)
        for name, node in templates.items()
    }


def scope_after(step: StepRef, spec: SpecDecl) -> Scope:
    """That of `set`, which is worked out only once its step has succeeded."""
    own = value_of(step)
    is_there = step.has_items or not isinstance(step.yields, Nullable)
    defined = frozenset([own] if is_there else [])
    return Scope(spec.symbols, previous=own, defined=defined)


def type_assignments(
    step: StepDecl, spec: SpecDecl, scope: Scope, checker: TemplateChecker
) -> dict[str, Expr | None]:
    found: dict[str, Expr | None] = {}
    declared, problems = spec.vars.fields, checker.problems
    for name, node in step.settings["set"].fields.items() if step.ref.sets else ():
        if name not in declared:
            if not spec.vars.partial:
                hint = suggest(name, declared, "Declare it under the root's `vars`.")
                message = f"there is no variable named `{name}`"
                problems.error(node.head, "unknown-field", message, hint)
        elif node.value is None and isinstance(declared[name].type, Nullable):
            found[name] = None
        else:
            wanted = declared[name].type
            found[name] = typed_as(node, wanted, f"`{name}`", scope, checker)
    return found


def check_variable_races(
    spec: SpecDecl,
    reads: Mapping[StepRef, Sequence[tuple[str, Span]]],
    paths: Paths,
    problems: Problems,
) -> None:
    """`reads` has what each step reads: in its templates, its `set` and its edges."""
    setters: dict[str, list[StepRef]] = {}

    def check(step: StepRef, name: str, span: Span, verb: str) -> None:
        rivals = (one for one in setters.get(name, ()) if paths.may_overlap(one, step))
        if rival := next(rivals, None):
            message = f"`{rival.name}` may set `{name}` at the same time as `{step.name}` {verb} it"
            hint = "Add an edge between the two, or use the variable after the branches join."
            problems.error(span, "race", message, hint)

    running = [step for step in spec.steps.values() if step.ref in paths.runs]
    for step in running:
        for setter in (one for one in (step, *step.all_delegates) if one.ref.sets):
            for name, node in setter.settings["set"].fields.items():
                check(step.ref, name, node.head, "sets")
                if setter is not step and step.ref.has_items:
                    message = f"several items of `{step.ref.name}` may ask `{setter.ref.name}` to set `{name}` at the same time"
                    hint = f"Let `{step.ref.name}` set it, from the answers of all its items."
                    problems.error(node.head, "race", message, hint)
        for name in step.ref.changes:
            setters.setdefault(name, []).append(step.ref)
    for step in running:
        for name, span in reads[step.ref]:
            if name not in step.ref.changes:
                check(step.ref, name, span, "reads")


def check_fixed_arguments(checked: Checked, problems: Problems) -> None:
    """A `with` is worked out as a visit starts, so it would miss what a delegate sets."""
    for step in checked.spec.steps.values():
        if not (step.ref.delegates_set and (own := checked.templates.get(step.ref))):
            continue
        places = [
            (step.plugin_arguments[plugin].fields[key].span, value)
            for plugin, given in own.plugin_arguments.items()
            for key, value in given.items()
        ]
        places += (
            (step.settings["validate"].head, value)
            for value in own.validator_arguments.values()
        )
        for span, value in places:
            if stale := sorted(_variables_in(value) & step.ref.delegates_set):
                message = f"a delegate of `{step.ref.name}` may set `{stale[0]}` after this `with` has read it"
                hint = (
                    "Give the tool to a delegate, or use the variable in a later step."
                )
                problems.error(span, "race", message, hint)


def _variables_in(value: Expr) -> set[str]:
    parts = (part for part in value.walk() if isinstance(part, Attribute))
    return {part.name for part in parts if isinstance(part.owner, Vars)}

"""Types what a step reads: `previous`, its templates, and a sub-workflow's inputs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from flowc.analysis.checked import StepTemplates
from flowc.analysis.checks.attachments import (
    check_attachments,
    check_validator_arguments,
)
from flowc.analysis.expressions.constants import BadConstant, read_as
from flowc.analysis.expressions.lookup import GUARD, lacks_value
from flowc.analysis.expressions.scope import Read, Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.graph.paths import Paths
from flowc.analysis.resolve.declarations import SpecDecl, StepDecl
from flowc.analysis.resolve.written_values import read_value, variant_written
from flowc.diagnostics import Problems, closest, listed, suggest
from flowc.ir import types
from flowc.ir.expressions import (
    INVALID,
    Access,
    Conditional,
    Const,
    Expr,
    ListConcat,
    ListLiteral,
    Not,
    ObjectLiteral,
    Previous,
    StepValue,
)
from flowc.ir.operations import const, object_literal, record_meant, value_of
from flowc.ir.scalars import STRING
from flowc.ir.step_ref import StepRef
from flowc.ir.types import ByName, ListOf, Record, Type
from flowc.syntax import Node


def scope_before(step: StepRef, spec: SpecDecl, paths: Paths | None) -> Scope:
    scope = _with_previous(step, spec, paths)
    shown = paths.shown_defined.get(step, ()) if paths else ()
    scope.defined = frozenset(
        value for value in shown if isinstance(value, Access | Not)
    )
    return scope


def _with_previous(step: StepRef, spec: SpecDecl, paths: Paths | None) -> Scope:
    if paths is None or step not in paths.runs or not paths.topology.sources[step]:
        return Scope(spec.symbols, previous=INVALID)
    sources = paths.topology.sources[step]
    if paths.joined_together(step) or (step.is_end and spec.kind == "Concurrent"):
        unsure = [
            s.name
            for s in sources
            if s.may_be_undefined
            or not (paths.surely_leads(s, step) and paths.has_succeeded_on(s, step))
        ]
        name = "answers" if step.is_end else f"before {step.name}"
        joined = ByName(name, {s.name: s.type for s in sources}, frozenset(unsure))
        return Scope(spec.symbols, previous=Previous(step, joined, is_join=True))
    if len(sources) == 1:
        return Scope(spec.symbols, previous=value_of(sources[0]))
    either = Previous(step, types.union(source.type for source in sources))
    fallible = (s for s in sources if paths.may_lack_value(s, step))
    return Scope(spec.symbols, previous=either, previous_may_fail=next(fallible, None))


def check_step(
    step: StepDecl, scope: Scope, checker: TemplateChecker, in_team: bool
) -> StepTemplates:
    settings = step.settings
    templates = StepTemplates(scope.previous or INVALID)
    if "forEach" in settings and not in_team:
        templates.for_each = checker.items(settings["forEach"], replace(scope))
        scope.item = types.item_type(templates.for_each.expr.type)
    elif "forEach" in step.broken:
        scope.item = types.UNKNOWN
    if "instructions" in settings:
        templates.instructions = checker.text(settings["instructions"], scope)
    if (prompt := settings.get("prompt") or settings.get("ask")) and not in_team:
        templates.prompt = checker.text(prompt, scope)
    templates.attach = check_attachments(step, scope, checker)
    templates.validator_arguments = check_validator_arguments(step, scope, checker)
    for plugin, given in step.plugin_arguments.items():
        # What a model has written must not choose these values.
        fixed = replace(scope, has_request=False)
        templates.plugin_arguments[plugin] = {
            key: checker.data(node, fixed, key) for key, node in given.fields.items()
        }
    if reason := settings.get("fail"):
        templates.prompt = checker.text(reason, scope)
    if result := settings.get("return"):
        templates.result = checker.data(result, scope, f"{step.ref.name} output")
        step.ref.type = types.non_null(templates.result.type)
    arguments = settings.get("with")
    if step.ref.is_delegate:
        if step.inner and arguments:
            owner, inputs = f"`{settings['workflow'].text}`", step.inner.spec.inputs
            # The model gives the rest.
            rest = replace(arguments, broken={*arguments.broken, "?"})
            templates.arguments = _arguments(rest, inputs, owner, scope, checker)
        return templates
    if step.inner:
        _type_inputs(step, step.inner.spec.inputs, templates, scope, checker, in_team)
    elif arguments:
        templates.arguments = {}
        for key, node in arguments.fields.items():
            if not node.is_blank:
                templates.arguments[key] = checker.data(node, scope, key)
    if step.kind in ("function", "workflow") and not (
        arguments or templates.for_each or in_team or "with" in step.broken
    ):
        _read_previous(step.ref, scope, checker.problems)
    if not (arguments or in_team or step.broken):
        _check_own_task(step, checker.problems)
    return templates


def _check_own_task(step: StepDecl, problems: Problems) -> None:
    inner = step.inner
    if inner and inner.task and not inner.spec.inputs.required:
        path = step.settings["workflow"]
        given = "the item" if step.ref.has_items else "`previous`"
        message = f"without `with`, {given} replaces the `task` of `{path.text}`"
        hint = "If that is meant, remove its `task`. If not, pass it one of its `inputs` under `with`."
        problems.warning(path.span, "task-replaced", message, hint)


def _read_previous(step: StepRef, scope: Scope, problems: Problems) -> None:
    """A step without `with` is handed `previous`."""
    if isinstance(scope.previous, StepValue):
        scope.reads.append(Read(scope.previous.step, step.span, guarded=False))
    elif scope.previous_may_fail:
        message = f"`{step.name}` is given `previous`, which is undefined if {lacks_value(scope.previous_may_fail)}"
        problems.error(
            step.span, "maybe-undefined", message, f"Pass it under `with`. {GUARD}"
        )


def _type_inputs(
    step: StepDecl,
    inputs: Record,
    templates: StepTemplates,
    scope: Scope,
    checker: TemplateChecker,
    in_team: bool,
) -> None:
    arguments = step.settings.get("with")
    required = [inputs.fields[name].type for name in inputs.required]
    if arguments is None and in_team and required == [STRING]:
        return
    node = arguments or Node({}, step.ref.span, broken={"?"} if step.broken else set())
    found = _arguments(
        node, inputs, f"`{step.settings['workflow'].text}`", scope, checker
    )
    templates.arguments = found if arguments else None


def _arguments(
    node: Node, wanted: Record, owner: str, scope: Scope, checker: TemplateChecker
) -> dict[str, Expr]:
    found = {}
    meant = set(node.broken)
    for key, value in node.fields.items():
        if key not in wanted.fields:
            meant.add(closest(key, wanted.fields) or "")
            hint = suggest(key, wanted.fields, "Declare it under that spec's `inputs`.")
            checker.problems.error(
                value.head,
                "unknown-field",
                f"{owner} takes no `{key}`",
                hint,
            )
        elif value.value is not None or (
            isinstance(wanted.fields[key].type, types.Nullable)
            and wanted.fields[key].default is not None
        ):
            found[key] = typed_as(
                value, wanted.fields[key].type, f"`{key}`", scope, checker
            )
    missing = [k for k in wanted.required if k not in found and k not in meant]
    if missing and "?" not in meant:
        message = f"{owner} needs {listed(missing)}"
        checker.problems.error(
            node.head,
            "missing-input",
            message,
            "Give it under `with`.",
        )
    return found


def typed_as(
    node: Node, wanted: Type, name: str, scope: Scope, checker: TemplateChecker
) -> Expr:
    if isinstance(node.value, dict | list):
        wanted = types.non_null(wanted)
        if isinstance(wanted, types.Union):
            wanted = variant_written(node, wanted) or wanted
    if isinstance(wanted, Record) and isinstance(node.value, dict):
        return object_literal(
            wanted.name, _arguments(node, wanted, name, scope, checker)
        )
    if isinstance(wanted, ListOf) and any(i.holds_template for i in node.items):
        items = (typed_as(i, wanted.item, name, scope, checker) for i in node.items)
        return ListLiteral(tuple(items), wanted)
    if not node.is_template:
        return _constant(read_value(node, wanted, checker.problems))
    found = checker.template(node, scope, isinstance(wanted, types.Nullable))
    with suppress(BadConstant):
        found = read_as(found, wanted)
    if not _fits(found, wanted):
        message = f"{name} must be {types.describe(wanted)}, and this is {types.describe(found.type)}"
        hint = "Pass a value of that type. To make text of any value, use `| tojson`."
        if types.has_nulls(found.type):
            hint = "Its items may be null. Run the step for each, or pass the list through a function step."
        checker.problems.error(node.span, "type-mismatch", message, hint)
    return found


def _fits(found: Expr, wanted: Type) -> bool:
    if isinstance(wanted, types.Enum) and isinstance(found, Const):
        return found.type == types.base(wanted) and found.value in wanted.values
    if isinstance(found, Conditional):
        return _fits(found.then, wanted) and _fits(found.otherwise, wanted)
    inner = types.non_null(wanted)
    if isinstance(found, ListConcat):
        return _fits(found.left, wanted) and _fits(found.right, wanted)
    if isinstance(found, ListLiteral) and isinstance(inner, ListOf):
        return all(_fits(item, inner.item) for item in found.items)
    if isinstance(found, ObjectLiteral) and inner is not types.UNKNOWN:
        # A misspelt key would otherwise be dropped, and its field left null.
        record = record_meant(found, wanted)
        entries = zip(found.keys, found.values)
        return record is not None and all(
            _fits(v, record.fields[k].type) for k, v in entries
        )
    return types.fits(found.type, wanted)


def _constant(data: object) -> Expr:
    """JSON data as an expression that is only ever passed on."""
    if isinstance(data, dict):
        return object_literal("", {key: _constant(one) for key, one in data.items()})
    if isinstance(data, list):
        return ListLiteral(tuple(map(_constant, data)), ListOf(types.ANY_JSON))
    if data is None:
        return Const(None, types.ANY_JSON)
    return const(data) if isinstance(data, str | int | float) else INVALID

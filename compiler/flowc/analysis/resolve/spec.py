"""Puts a spec together from the sections that its workflow type uses."""

from __future__ import annotations

from pathlib import PurePath

from flowc.analysis.resolve.declarations import GRAPHS, SpecDecl, StepDecl, Wiring
from flowc.analysis.resolve.delegates import resolve_delegates
from flowc.analysis.resolve.edges import EdgeResolver
from flowc.analysis.resolve.imports import Imports, Locate
from flowc.analysis.resolve.named_types import ImportTypes, read_named_types
from flowc.analysis.resolve.steps import Include, StepResolver
from flowc.analysis.resolve.variables import without_templates
from flowc.diagnostics import Problems
from flowc.ir.imports import PLUGINS, Import
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Plugin
from flowc.ir.types import Record
from flowc.source import Source, Span
from flowc.syntax import Node

_ROLES = ("clarifier", "planner", "researcher", "critic", "synthesizer")


def resolve_spec(
    source: Source,
    root: Node,
    include: Include,
    import_types: ImportTypes,
    locate: Locate,
    problems: Problems,
) -> SpecDecl:
    def text(key: str, otherwise: str) -> str:
        return node.text if (node := root.get(key)) else otherwise

    top = Span(source, root.span.start, root.span.start + 1)
    kind = text("workflowType", "" if "workflowType" in root.broken else "Magentic")
    named, reader = read_named_types(root, import_types, problems)
    inputs = reader.inputs(root.get("inputs"))
    if root.broken & {"inputs", "?"}:
        inputs = Record(inputs.name, inputs.fields, partial=True)
    wiring = Wiring(
        StepRef("$start", top, is_start=True), StepRef("$end", top, is_end=True)
    )
    spec = SpecDecl(
        source, root, text("name", PurePath(source.name).stem), kind, inputs, {}, wiring
    )
    spec.vars = reader.record(without_templates(root.get("vars")), "vars")
    if "vars" in root.broken:
        spec.vars = Record("vars", {}, partial=True)
    spec.types = named
    imports = Imports(root.get("bindings"), locate, problems)
    resolver = StepResolver(root, imports, include, problems, reader)
    if kind == "DeepResearch":
        _read_roles(spec, resolver, problems)
    else:
        _read_steps(spec, resolver, problems)
    edges = EdgeResolver(spec, imports, problems)
    if kind == "Concurrent":
        edges.read_concurrent()
    elif kind in (*GRAPHS, "Handoff") and spec.steps:
        edges.read_graph()
    elif kind == "Magentic":
        _read_manager(spec, resolver, problems)
    if kind in GRAPHS:
        edges.read_error_routes()
    for name in node.items if (node := root.get("outputFrom")) else ():
        if step := edges.step(name):
            spec.output_from.setdefault(step, name.span)
    for server in node.items if (node := root.get("mcpServers")) else ():
        if spec.servers.setdefault(server.fields["name"].text, server) is not server:
            _duplicate(
                server.fields["name"].text,
                server.fields["name"].span,
                "MCP server",
                problems,
            )
    spec.providers = spec.section("providers")
    return spec


def _read_steps(spec: SpecDecl, resolver: StepResolver, problems: Problems) -> None:
    for key in ("agents", "steps"):
        section = spec.root.get(key)
        is_used = key == "agents" or spec.kind not in ("Magentic", "Handoff")
        if is_used:
            spec.partial |= key in spec.root.broken or bool(section and section.broken)
        for node in section.items if section else ():
            if is_used or node.fields["name"].text in resolver.delegates:
                _add(spec, resolver.read(node, key == "agents"), problems)
    resolve_delegates(spec, problems)
    if not spec.steps and not spec.partial and not spec.root.broken:
        hint = "List them under `agents`. Only graphs can do with `steps` alone: set `workflowType`."
        message = f"this {spec.kind} workflow has no agents"
        problems.error(spec.wiring.start.span, "missing-section", message, hint)


def _read_manager(spec: SpecDecl, resolver: StepResolver, problems: Problems) -> None:
    name, number = "Manager", 1
    while name in spec.steps:
        name = f"Manager {(number := number + 1)}"
    section = spec.root.get("manager") or Node({}, spec.wiring.start.span)
    spec.steps[name] = resolver.role(section, name)
    spec.roles["manager"] = spec.steps[name].ref
    steps = spec.root.get("steps")
    if steps and all(one.fields["name"].text in spec.steps for one in steps.items):
        steps = None  # They are delegates.
    ignored = spec.root.get("orchestration") or steps
    if (
        ignored
        and spec.steps
        and not spec.root.get("workflowType")
        and "?" not in spec.root.broken
    ):
        problems.warning(
            ignored.head,
            "unused-key",
            "without `workflowType` this is a Magentic workflow, which ignores this section",
            "Add `workflowType: Conditional`, or whichever type you mean.",
        )


def _read_roles(spec: SpecDecl, resolver: StepResolver, problems: Problems) -> None:
    if not spec.root.get("deepResearch") and not spec.root.broken:
        message = "a DeepResearch workflow needs `deepResearch`"
        hint = "Add it, with a `planner`, `researcher`, `critic` and `synthesizer`."
        problems.error(
            spec.root.fields["workflowType"].span, "missing-section", message, hint
        )
    for key in _ROLES:
        if node := spec.section("deepResearch").get(key):
            role = resolver.role(node, key.title())
            servers = role.settings.get("mcpServers")
            if key == "researcher" and not (role.plugins or servers and servers.items):
                role.plugins = [Plugin(Import(PLUGINS, "SearchPlugin"))]
            spec.roles[key] = role.ref
            _add(spec, role, problems)


def _add(spec: SpecDecl, step: StepDecl, problems: Problems) -> None:
    if step.ref.name.casefold() == "$end":
        problems.error(
            step.ref.span,
            "duplicate-name",
            "`$end` is the end of a path",
            "Give the step another name.",
        )
    elif spec.steps.setdefault(step.ref.name, step) is not step:
        _duplicate(step.ref.name, step.ref.span, "step", problems)


def _duplicate(name: str, span: Span, what: str, problems: Problems) -> None:
    problems.error(
        span,
        "duplicate-name",
        f"another {what} is already named `{name}`",
        "Rename one of the two.",
    )

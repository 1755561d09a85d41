"""Turns a spec without errors into the IR. The last code to read its YAML nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar, assert_never

from flowc.analysis.checked import Checked, StepTemplates
from flowc.analysis.digests import agent_digest, workflow_digest
from flowc.analysis.item_sources import item_sources, with_true_totals
from flowc.analysis.resolve.declarations import GRAPHS, SpecDecl, StepDecl
from flowc.analysis.resolve.untrusted import untrusted_inputs, untrusted_servers
from flowc.ir.graph import Choice, Edge, Exits, Graph
from flowc.ir.settings import (
    Budget,
    Limits,
    MagenticOptions,
    McpServer,
    ModelOptions,
    Price,
    Provider,
    ResearchOptions,
    Settings,
    StepLimits,
    ToolOptions,
)
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import (
    Agent,
    Fail,
    Function,
    Question,
    Return,
    Step,
    Subworkflow,
    ValuePath,
)
from flowc.ir.teams import DeepResearch, Handoff, Magentic, Team
from flowc.syntax import Node

S = TypeVar("S", bound=Settings)

_KEYS: dict[type[Settings], dict[str, str]] = {
    MagenticOptions: {
        "max_rounds": "maxRoundCount",
        "max_stalls": "maxStallCount",
        "max_resets": "maxResetCount",
        "plan_review": "enablePlanReview",
    },
    ResearchOptions: {
        "max_iterations": "maxResearchIterations",
        "max_parallel": "maxParallelResearchers",
        "window": "chatReducerWindow",
        "resume_id": "resumeSessionId",
    },
}
"""The fields whose key is not just their name in camel case."""
_IN_WRITTEN_ORDER = (Provider, McpServer, Budget, Limits)


def lower(checked: Checked, included: dict[Checked, Spec] | None = None) -> Spec:
    """`included` has the sub-workflows so far, as several steps may name one."""
    spec = checked.spec
    included = {} if included is None else included
    for step in spec.steps.values():
        if step.inner and step.inner not in included:
            included[step.inner] = lower(step.inner, included)
    providers = {
        name: _settings(Provider, node.fields, name=name)
        for name, node in spec.providers.items()
    }
    servers = {
        name: _settings(McpServer, node.fields, name=name)
        for name, node in spec.servers.items()
    }
    sources = _item_sources(checked)
    inner = (included[step.inner] for step in spec.steps.values() if step.inner)
    return Spec(
        file=spec.source.name,
        name=spec.name,
        description=_value(spec.root.fields, "description"),
        types=spec.types.types,
        own_types=tuple(spec.section("types")),
        imports=tuple(spec.types.files),
        inputs=spec.inputs,
        untrusted_inputs=list(untrusted_inputs(spec)),
        untrusted_servers=frozenset(untrusted_servers(spec)),
        unsafe_in_chat=checked.unsafe_in_chat,
        vars=spec.vars,
        starting_values=checked.starting_values,
        task=(
            with_true_totals(checked.task) if checked.task and sources else checked.task
        ),
        steps={
            name: _step(
                step,
                checked.templates[step.ref],
                sources.get(step.ref, ()),
                providers,
                servers,
                included,
            )
            for name, step in spec.steps.items()
        },
        start=spec.wiring.start,
        end=spec.wiring.end,
        flow=_graph(checked) if spec.kind in GRAPHS else _team(spec),
        output=checked.output,
        output_from=tuple(spec.output_from),
        result=checked.result,
        budget=_settings(Budget, spec.section("contextBudget")),
        limits=_limits(spec),
        prices={
            model: _settings(Price, node.fields)
            for model, node in spec.section("prices").items()
        },
        retry_attempts=_value(spec.section("settings"), "retryAttempts"),
        digest=workflow_digest(spec.name, _data(spec), inner),
    )


def _data(spec: SpecDecl) -> dict[str, Any]:
    """With what the imported files hold in place of their names."""
    data: dict[str, Any] = spec.root.plain()
    if files := spec.types.files.values():
        data["imports"] = [file.plain().get("types") for file in files]
    return data


def _item_sources(checked: Checked) -> dict[StepRef, tuple[ValuePath, ...]]:
    """Only an agent without `prompt` has need of them."""
    each = {s: own.for_each for s, own in checked.templates.items() if own.for_each}
    agents = (s for s in each if checked.spec.steps[s.name].kind == "agent")
    if not checked.paths or all(checked.templates[s].prompt for s in agents):
        return {}
    topology = checked.paths.topology
    assigned = [
        *checked.starting_values.items(),
        *(
            pair
            for own in checked.templates.values()
            for pair in own.assignments.items()
        ),
    ]
    return {
        step: item_sources(items.expr, topology, assigned)
        for step, items in each.items()
    }


def _step(
    step: StepDecl,
    templates: StepTemplates,
    items_from: tuple[ValuePath, ...],
    providers: Mapping[str, Provider],
    servers: Mapping[str, McpServer],
    included: Mapping[Checked, Spec],
) -> Step:
    keys = step.settings
    common: dict[str, Any] = {
        "ref": step.ref,
        "description": _value(keys, "description"),
        "previous": templates.previous,
        "for_each": templates.for_each,
        "items_from": items_from,
        "limits": _settings(StepLimits, keys),
        "assignments": templates.assignments,
    }
    match step.kind:
        case "agent":
            used = [servers[n] for n in dict.fromkeys(_value(keys, "mcpServers") or ())]
            provider = providers.get(_value(keys, "provider"))
            options = _settings(ModelOptions, keys)
            runs_code = bool(_value(keys, "tools"))
            return Agent(
                **common,
                instructions=templates.instructions,
                prompt=templates.prompt,
                attach=templates.attach,
                validator=step.validator,
                validator_arguments=templates.validator_arguments,
                model=_value(keys, "modelId"),
                provider=provider,
                model_options=options,
                plugins=tuple(step.plugins),
                plugin_arguments=templates.plugin_arguments,
                delegates=tuple(delegate.ref for delegate in step.delegates),
                keep_history=bool(_value(keys, "keepHistory")),
                servers=tuple(used),
                code_interpreter=runs_code,
                tool_options=_settings(ToolOptions, keys),
                digest=agent_digest(
                    instructions=(
                        templates.instructions.text if templates.instructions else ""
                    ),
                    output=step.ref.yields,
                    provider=provider,
                    options=options,
                    plugins=step.plugins,
                    delegates={
                        one.ref.name: _value(one.settings, "description")
                        for one in step.delegates
                    },
                    servers=used,
                    code_interpreter=runs_code,
                ),
            )
        case "function":
            return Function(
                **common,
                function=step.function,
                arguments=templates.arguments,
                read_only=bool(_value(keys, "readOnly")),
                untrusted=bool(_value(keys, "untrusted")),
            )
        case "workflow":
            assert step.inner
            return Subworkflow(
                **common, spec=included[step.inner], arguments=templates.arguments
            )
        case "ask":
            assert templates.prompt
            return Question(**common, question=templates.prompt)
        case "return":
            assert templates.result
            return Return(**common, result=templates.result)
        case "fail":
            assert templates.prompt
            details = templates.arguments or {}
            return Fail(**common, reason=templates.prompt, details=details)
        case "broken":
            raise AssertionError("a broken step is an error")
        case _:
            assert_never(step.kind)


def _graph(checked: Checked) -> Graph:
    wiring, paths = checked.spec.wiring, checked.paths
    assert paths
    edges = {
        e: Edge(e.source, e.target, e.span, paths.exits[e.source].when.get(e), e.label)
        for e in wiring.all_edges
    }
    choices = {
        c: Choice(c.span, [edges[e] for e in c.edges], c.selection)
        for c in wiring.choices
    }
    return Graph(
        edges=[edges[edge] for edge in wiring.edges],
        choices=list(choices.values()),
        topology=paths.topology,
        bdd=paths.bdd,
        exits={
            step: Exits(
                step,
                [edges[edge] for edge in own.edges],
                [choices[choice] for choice in own.choices],
                {edges[edge]: holds for edge, holds in own.holds.items()},
                own.leads_by_edges,
                own.on_error.target if own.on_error else None,
            )
            for step, own in paths.exits.items()
        },
        runs=paths.runs,
        taken=paths.taken,
        has_joins=any(map(paths.joined_together, paths.topology.order)),
        aggregation=wiring.aggregation,
        last=checked.templates[wiring.end].previous,
        result=checked.result_at_end,
    )


def _team(spec: SpecDecl) -> Team:
    if spec.kind == "Magentic":
        options = _settings(MagenticOptions, spec.section("manager"))
        return Magentic(spec.roles["manager"], options)
    if spec.kind == "DeepResearch":
        section = spec.section("deepResearch")
        return DeepResearch(spec.roles, _settings(ResearchOptions, section))
    edges = spec.wiring.edges
    return Handoff([Edge(e.source, e.target, e.span, label=e.label) for e in edges])


def _limits(spec: SpecDecl) -> Limits:
    """The time-out has three spellings, and the shortest holds."""
    free = spec.section("settings")
    limits = dict(spec.section("limits"))
    timeouts = [
        limits.get("timeoutSeconds"),
        free.get("timeoutSeconds"),
        free.get("timeout"),
    ]
    if written := [node for node in timeouts if node]:
        limits["timeoutSeconds"] = min(written, key=lambda node: float(node.plain()))
    return _settings(Limits, limits)


def _settings(kind: type[S], nodes: Mapping[str, Node], **fixed: Any) -> S:
    """Fills each field from its key. The schema has checked the values."""
    names = _FIELDS[kind]
    values = {
        names[key]: nodes[key].plain()
        for key in (nodes if kind in _IN_WRITTEN_ORDER else names)
        if key in nodes and key in names
        if nodes[key].value not in ([], {}) or key == "allowedTools"
    }
    return kind(order=tuple(values), **values, **fixed)


def _fields_by_key(kind: type[Settings]) -> dict[str, str]:
    def key(name: str) -> str:
        camel = re.sub("_(.)", lambda found: found[1].upper(), name)
        return _KEYS.get(kind, {}).get(name, camel)

    return {
        key(f.name): f.name for f in fields(kind) if f.name not in ("order", "name")
    }


_FIELDS = {kind: _fields_by_key(kind) for kind in Settings.__subclasses__()}


def _value(nodes: Mapping[str, Node], key: str) -> Any:
    return nodes[key].plain() if key in nodes else None

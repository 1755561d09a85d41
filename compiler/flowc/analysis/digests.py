"""Digests of what a spec asks, by which a resumed run tells what an edit has changed.

Stored runs keep them, so the same spec must give the same digests in every version.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, assert_never

from flowc.ir.scalars import Facets, Scalar
from flowc.ir.settings import McpServer, ModelOptions, Provider
from flowc.ir.spec import Spec
from flowc.ir.steps import Plugin
from flowc.ir.types import (
    AnyJson,
    ByName,
    Enum,
    ListOf,
    Nothing,
    Nullable,
    Record,
    Type,
    Union,
    Unknown,
    facets_of,
)


def agent_digest(
    *,
    instructions: str,
    output: Type,
    provider: Provider | None,
    options: ModelOptions,
    plugins: Sequence[Plugin],
    servers: Iterable[McpServer],
    code_interpreter: bool,
    delegates: Mapping[str, str | None],
) -> str:
    """The model and the prompt are not in it: the run compares what they come to.

    `delegates` has their descriptions. Each has a digest of its own for the rest.
    """
    asked = {
        "instructions": instructions,
        "output": _type(output),
        "provider": provider and provider.name,
        "extraBody": provider and provider.extra_body,
        "temperature": options.temperature,
        "maxOutputTokens": options.max_output_tokens,
        "enableThinking": options.enable_thinking,
        "thinkingBudgetTokens": options.thinking_budget_tokens,
        "plugins": [str(plugin.use) for plugin in plugins] or None,
        "with": [(str(p.use), sorted(p.keywords)) for p in plugins if p.keywords]
        or None,
        "delegates": dict(delegates) or None,
        "mcpServers": [(s.name, s.allowed_tools) for s in servers] or None,
        "codeInterpreter": code_interpreter or None,
    }
    return _digest({key: value for key, value in asked.items() if value is not None})


def workflow_digest(name: str, root: Mapping[str, Any], inner: Iterable[Spec]) -> str:
    """Of the spec's data, so not of its comments, layout or `metadata`."""

    def compiled(section: Any) -> Any:
        if isinstance(section, list):
            return [compiled(entry) for entry in section]
        is_step = isinstance(section, dict)
        return (
            {k: v for k, v in section.items() if k != "metadata"}
            if is_step
            else section
        )

    data = {key: value for key, value in root.items() if key != "$schema"}
    for key in data.keys() & {"agents", "steps", "defaults", "manager"}:
        data[key] = compiled(data[key])
    if roles := data.get("deepResearch"):
        data["deepResearch"] = {key: compiled(role) for key, role in roles.items()}
    return _digest([name, sorted(data.items()), [spec.digest for spec in inner]])


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, default=str).encode()).hexdigest()[:12]


def _type(type_: Type) -> object:
    unset = asdict(Facets())
    facets = {k: v for k, v in asdict(facets_of(type_)).items() if v != unset[k]}
    match type_:
        case Scalar(kind):
            return [kind.name, facets]
        case Enum(values):
            return ["enum", facets, values]
        case ListOf(item):
            return ["list", facets, _type(item)]
        case Record(fields=fields):
            declared = [
                (name, _type(f.type), f.default, *filter(None, [f.description]))
                for name, f in fields.items()
            ]
            return ["object", facets, declared]
        case Union(options):
            return ["oneOf", facets, [_type(option) for option in options]]
        case Nullable(inner):
            return ["nullable", _type(inner)]
        case ByName() | AnyJson() | Nothing() | Unknown():
            raise AssertionError("no agent declares such a type")
        case _:
            assert_never(type_)

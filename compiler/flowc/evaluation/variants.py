"""Lays a variant over its spec's tree. Each node keeps its place in its own file."""

from __future__ import annotations

from flowc.diagnostics import Problems, suggest
from flowc.syntax import Node
from flowc.syntax.nodes import key_in

_BY_NAME = {"agents": "agent", "steps": "step", "mcpservers": "MCP server"}
"""The spec's lists in which a variant may name single entries."""


def overlay(spec: Node, variant: dict[str, Node], problems: Problems) -> Node:
    fields = dict(spec.fields)
    for key, change in variant.items():
        own = key_in(fields, key)
        if key.lower() in _BY_NAME and isinstance(change.value, dict):
            entries = fields.get(own) or Node([], change.span)
            fields[own] = _by_name(entries, change, _BY_NAME[key.lower()], problems)
        else:
            _change(fields, own, change)
    return Node(fields, spec.span)


def _by_name(entries: Node, changes: Node, what: str, problems: Problems) -> Node:
    named = {own.text: e for e in entries.items if (own := e.get_any_case("name"))}
    for name, change in changes.fields.items():
        if name in named:
            _change(named, name, change, is_entry=True)
        else:
            hint = suggest(name, named, "To add one, give the whole list.")
            message = f"the spec has no {what} named `{name}`"
            problems.error(change.head, "unknown-step", message, hint)
    return Node(list(named.values()), entries.span, entries.key_span)


def _change(
    fields: dict[str, Node], key: str, change: Node, is_entry: bool = False
) -> None:
    """Mappings merge, null removes, and all else replaces. So does a type or a result."""
    before = fields.get(key)
    is_whole = key.lower() == "output" and not is_entry
    if change.value is None:
        fields.pop(key, None)
    elif before and before.fields and isinstance(change.value, dict) and not is_whole:
        merged = dict(before.fields)
        for inner, value in change.fields.items():
            _change(merged, key_in(merged, inner), value)
        fields[key] = Node(merged, change.span, change.key_span)
    else:
        fields[key] = change

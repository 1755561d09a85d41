"""Reads the root's `vars`."""

from __future__ import annotations

from dataclasses import replace

from flowc.syntax import Node


def templated_defaults(declared: Node | None) -> dict[str, Node]:
    """The defaults that are only known once the inputs are."""
    entries = declared.fields.items() if declared else ()
    defaults = {name: node.get("default") for name, node in entries}
    return {
        name: node for name, node in defaults.items() if node and node.holds_template
    }


def without_templates(declared: Node | None) -> Node | None:
    """The declarations as they can be read like those of inputs."""
    if declared is None:
        return None
    entries = dict(declared.fields)
    for name in templated_defaults(declared):
        keys = {k: v for k, v in entries[name].fields.items() if k != "default"}
        entries[name] = replace(entries[name], value=keys)
    return replace(declared, value=entries)

"""Where a spec says `untrusted: true`."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.resolve.declarations import SpecDecl
from flowc.syntax import Node


def untrusted_inputs(spec: SpecDecl) -> Iterator[tuple[str, ...]]:
    for name, declared in spec.section("inputs").items():
        yield from _marked_within(declared, (name,))


def untrusted_servers(spec: SpecDecl) -> Iterator[str]:
    return (name for name, server in spec.servers.items() if _is_on(server.fields))


def marks_untrusted(spec: SpecDecl) -> bool:
    """Leaves out its sub-workflows."""
    steps = spec.steps.values()
    return bool(
        [*untrusted_inputs(spec), *untrusted_servers(spec)]
        or any(_is_on(step.settings) for step in steps)
        or any(plugin.untrusted for step in steps for plugin in step.plugins)
    )


def _marked_within(node: Node, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if _is_on(node.fields):
        yield path
    for item in filter(None, [*node.items, node.get("items")]):
        yield from _marked_within(item, path)
    own = node.get("properties")
    for name, field in own.fields.items() if own else ():
        yield from _marked_within(field, (*path, name))


def _is_on(keys: dict[str, Node]) -> bool:
    return "untrusted" in keys and bool(keys["untrusted"].value)

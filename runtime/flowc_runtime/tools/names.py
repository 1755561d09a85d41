"""Tool names and schemas that every provider accepts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import LONGEST_TOOL_NAME

Origin = tuple[str, str]
"""A tool's plugin or server, and its own name there."""

SANDBOX_TOOL: Origin = ("sandbox", "code_interpreter")
_MOST_INLINED = 200
_SCHEMA_MAPS = ("properties", "patternProperties")
_DATA = ("default", "const", "enum", "examples")


def wire_names(local: Sequence[Origin], remote: Sequence[Origin]) -> list[str]:
    """A tool keeps its name, unless it must be told from another by its owner's."""
    among_local = Counter(_safe(name) for _, name in local)
    among_all = among_local + Counter(_safe(name) for _, name in remote)
    names: dict[str, None] = {}
    for origins, uses in ((local, among_local), (remote, among_all)):
        for owner, own in origins:
            name = _safe(own if uses[_safe(own)] == 1 else f"{owner}_{own}")
            while not name or name in names or len(name) > LONGEST_TOOL_NAME:
                suffix = digest(ascii((owner, own, name)))[:8]
                name = f"{name[: LONGEST_TOOL_NAME - 9]}_{suffix}"
            names[name] = None
    return list(names)


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def wire_schema(whole: dict[str, Any]) -> dict[str, Any]:
    """An object schema with `properties`, and without the `$ref`s that Ollama drops."""
    inlined = 0

    def flat(node: Any, open_references: tuple[str, ...]) -> Any:
        nonlocal inlined
        if isinstance(node, list):
            return [flat(item, open_references) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            rest = {key: value for key, value in node.items() if key != "$ref"}
            target, inlined = _follow(whole, reference), inlined + 1
            if reference in open_references or inlined > _MOST_INLINED:
                target = {"type": target["type"]} if "type" in target else {}
            return flat(target | rest, (*open_references, reference))
        result = {}
        for key, value in node.items():
            if key in _SCHEMA_MAPS and isinstance(value, dict):
                result[key] = {k: flat(v, open_references) for k, v in value.items()}
            elif key in _DATA:
                result[key] = value
            elif key not in ("$defs", "definitions", "$schema", "title"):
                result[key] = flat(value, open_references)
        return result

    schema = flat(whole, ("#",))
    return {**schema, "type": "object", "properties": schema.get("properties") or {}}


def _follow(node: Any, reference: str) -> dict[str, Any]:
    for part in reference.split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}

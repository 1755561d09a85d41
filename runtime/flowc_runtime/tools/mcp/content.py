"""An MCP tool's result as text. What text cannot carry is named, never dropped."""

from __future__ import annotations

import json
from collections.abc import Iterator

from mcp import types


def result_text(result: types.CallToolResult) -> str:
    text = "\n".join(map(_block_text, result.content))
    structured = result.structured_content
    # Servers usually say the same in both forms, and once is enough.
    if structured is not None and not (text and _is_said(structured, text)):
        text = f"{text}\n{json.dumps(structured, ensure_ascii=False)}".lstrip("\n")
    return text or "(The tool returned nothing.)"


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _unshown(block.type, block.mime_type, block.data)
        case types.ResourceLink():
            about = f": {block.description}" if block.description else ""
            return f"[link to {block.name} at {block.uri}{about}]"
        case types.EmbeddedResource(resource=resource):
            if isinstance(resource, types.TextResourceContents):
                return f"[resource {resource.uri}]\n{resource.text}"
            name = f"resource {resource.uri}"
            return _unshown(name, resource.mime_type or "binary", resource.blob)


def _unshown(what: str, mime_type: str, base64: str) -> str:
    size = len(base64.rstrip("=")) * 3 // 4
    return f"[{what}: {mime_type}, {size} bytes, which cannot be shown as text]"


def _is_said(data: object, text: str) -> bool:
    """Whether the text holds each of the data's values, in the same order."""
    position = 0
    for leaf in _leaves(data):
        spellings = (str(leaf), json.dumps(leaf, ensure_ascii=False), json.dumps(leaf))
        for spelling in spellings:
            if (found := text.find(spelling, position)) >= 0:
                position = found
                break
        else:
            return False
    return True


def _leaves(data: object) -> Iterator[object]:
    if isinstance(data, (dict, list)):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _leaves(value)
    elif data is not None:
        yield data

"""An MCP tool's result as text and files. What those cannot carry is named, never dropped."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from functools import partial

from mcp import types

from flowc_runtime.core.effects import ToolOutput
from flowc_runtime.core.tool_output import ReturnedFiles
from flowc_runtime.definitions.files import File


def result_output(result: types.CallToolResult) -> ToolOutput:
    returned = ReturnedFiles()
    blocks = [_block_text(block, returned) for block in result.content]
    text, structured = "\n".join(blocks), result.structured_content
    # Servers usually say the same in both forms, and once is enough.
    if structured is not None and not any(_says(blocks, d) for d in _forms(structured)):
        text = f"{text}\n{json.dumps(structured, ensure_ascii=False)}".lstrip("\n")
    return returned.output(text or "(The tool returned nothing.)")


def _block_text(block: types.ContentBlock, returned: ReturnedFiles) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _file(block.type, block.mime_type, block.data, returned)
        case types.ResourceLink():
            about = f": {block.description}" if block.description else ""
            return f"[link to {block.name} at {block.uri}{about}]"
        case types.EmbeddedResource(resource=resource):
            if isinstance(resource, types.TextResourceContents):
                return f"[resource {resource.uri}]\n{resource.text}"
            name = f"resource {resource.uri}"
            return _file(name, resource.mime_type or "binary", resource.blob, returned)


def _file(what: str, mime_type: str, encoded: str, returned: ReturnedFiles) -> str:
    with suppress(ValueError):  # Too large, or of no kind that a model takes.
        return returned.add(File(base64.b64decode(encoded), mime_type, what))
    size = len(encoded.rstrip("=")) * 3 // 4
    return f"[{what}: {mime_type}, {size} bytes, which cannot be shown as text]"


def _forms(data: object) -> list[object]:
    """Servers wrap a result that is no object, under a name that tells nothing."""
    if isinstance(data, dict) and list(data) in (["result"], ["content"]):
        return [data, *data.values()]
    return [data]


def _says(blocks: list[str], data: object) -> bool:
    """Whether a block is that very data, or each is one of its items in turn."""
    items = data if isinstance(data, list) else []
    if len(items) == len(blocks) > 0 and all(map(_is, blocks, items)):
        return True
    return any(_is(block, data) for block in blocks)


def _is(text: str, data: object) -> bool:
    if text == data:
        return True
    try:
        # Compared as JSON, since in Python `True == 1`.
        as_json = partial(json.dumps, sort_keys=True)
        return as_json(json.loads(text)) == as_json(data)
    except (ValueError, RecursionError):
        return False

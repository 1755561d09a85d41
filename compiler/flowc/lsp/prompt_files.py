"""An open prompt file, seen through the spec that names it."""

from __future__ import annotations

import os.path
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flowc.analysis.includes import Read, included_name
from flowc.analysis.pipeline import analyse
from flowc.analysis.prompt_files import references
from flowc.diagnostics import Problems
from flowc.lsp.buffers import Buffer, Buffers, identity
from flowc.lsp.recovery import FILLER, Repaired, repair
from flowc.lsp.view import View
from flowc.project.loading import has_spec_name
from flowc.source import Source
from flowc.syntax import decode, read_spec

_FOLDERS_UP = 4
"""Specs that are not open are looked for in the file's folder and this many above it."""


def spec_naming(prompt: Buffer, buffers: Buffers) -> Source | None:
    """An open one comes first, and then the nearest."""
    if has_spec_name(Path(prompt.path)):
        return None
    name = os.path.basename(prompt.path)
    for source in _specs_around(prompt, buffers):
        root = name in source.text and read_spec(repair(source)[0].source, Problems())
        for owner, key in references(root) if root else ():
            path = owner.fields[key].fields["file"]
            if identity(included_name(path)) == identity(prompt.path):
                return source
    return None


def _specs_around(prompt: Buffer, buffers: Buffers) -> Iterator[Source]:
    yield from (buffer.source for buffer in buffers.values() if buffer.is_spec)
    for folder in Path(prompt.path).parents[: _FOLDERS_UP + 1]:
        with suppress(OSError):
            for path in sorted(filter(has_spec_name, folder.iterdir())):
                with suppress(OSError):
                    if source := decode(str(path), buffers.read(str(path)), Problems()):
                        yield source


def view_in_prompt(
    spec: Source, prompt: Source, offset: int, read: Read, typing: bool
) -> View | None:
    """As `view_at`. Where several steps share the file, it is the first one's view."""
    draft = Repaired(prompt).insert(offset, FILLER) if typing else Repaired(prompt)
    own = identity(prompt.name)

    def read_draft(name: str) -> bytes:
        is_own = identity(name) == own
        return draft.source.text.encode(errors="replace") if is_own else read(name)

    if (checked := analyse(repair(spec)[0].source, read_draft)[0]) is None:
        return None
    root = checked.spec.root
    steps = checked.spec.steps.values()
    templates = [(("task",), root.get("task"))] + [
        (("agents", "#", key), step.settings.get(key))
        for step in steps
        for key in ("instructions", "prompt")
    ]
    for keys, node in templates:
        if node and identity(node.span.source.name) == own:
            return View(checked, draft, read, offset, keys, (root, node), False)
    return None

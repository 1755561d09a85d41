"""Puts each prompt file's text where the spec says `{file: PATH}`.

Later stages then see a template like any other, whose places are in that file. So the
module and its digests are the same wherever the text is kept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from flowc.diagnostics import Problems
from flowc.source import Source, Span
from flowc.syntax import Node

Load = Callable[[Node], Source | None]
"""The file that a path names. If it cannot be read, it reports that."""


def references(root: Node) -> Iterator[tuple[Node, str]]:
    """Each mapping that has `{file: PATH}` for a template, with the key that it is under."""
    roles = root.get("deepResearch")
    agents = root.get("agents")
    owners = [root.get("defaults"), root.get("manager")]
    owners += [
        *(agents.items if agents else ()),
        *(roles.fields.values() if roles else ()),
    ]
    places = [(root, "task")]
    places += [(o, key) for o in owners if o for key in ("instructions", "prompt")]
    for owner, key in places:
        if (node := owner.get(key)) and node.get("file"):
            yield owner, key


def inline_prompt_files(root: Node, load: Load, problems: Problems) -> None:
    for owner, key in list(references(root)):
        written = owner.fields[key]
        path = written.fields["file"]
        source = load(path)
        if source and not source.text.strip():
            hint = f"Write the text in it, or remove `{key}`."
            problems.error(path.span, "empty-file", f"`{path.text}` is empty", hint)
        if source and "\0" in source.text:
            hint = "Save it as UTF-8. It may now be UTF-16."
            problems.error(path.span, "encoding", f"`{path.text}` is not text", hint)
            source = None
        if source and source.text.strip():
            text = _template(source.text)
            owner.fields[key] = Node(text, Span(source, 0, len(text)), written.key_span)
        else:
            del owner.fields[key]
            owner.broken.add(key)


def _template(text: str) -> str:
    """As YAML has it: one line ends with no line break, and a block keeps its last."""
    line = text.removesuffix("\n")
    return text if "\n" in line else line

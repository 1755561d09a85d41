"""The names under `types`, where a declaration uses them."""

from __future__ import annotations

import re

from flowc.analysis.resolve.named_types import NamedType
from flowc.ir.types import Record
from flowc.lsp.expression_completion import Suggestion
from flowc.lsp.notation import about, brief
from flowc.lsp.view import View
from flowc.source import Span

_NAME = re.compile(r"\w+")


def type_suggestions(view: View) -> list[Suggestion]:
    """The built-in types come from the schema, as the keys do."""
    keys = [key.lower() for key in view.keys]
    own = view.keys[1] if keys[0] == "types" else None
    listed = {item.text for item in view.nodes[-2].items if item is not view.node}
    is_variant = "oneof" in keys[-2:]
    return [
        type_suggestion(name, one)
        for name, one in view.spec.types.by_name.items()
        if name != own and name not in listed
        if not is_variant or isinstance(one.type, Record)
    ]


def type_suggestion(name: str, named: NamedType) -> Suggestion:
    return Suggestion(name, name, "type", brief(named.type, True), about(named.type))


def type_named_at(view: View) -> tuple[Span, str] | None:
    """The word under the cursor, in a type such as `Line?` or in its declaration."""
    if view.on_key:
        is_declaration = len(view.keys) == 2 and view.keys[0].lower() == "types"
        return (view.node.head, view.keys[1]) if is_declaration else None
    if view.role != "type" or (index := view.node.offset_of(view.offset)) is None:
        return None
    words = (w for w in _NAME.finditer(view.node.text) if w.start() <= index < w.end())
    word = next(words, None)
    return (view.node.span_within(*word.span()), word[0]) if word else None

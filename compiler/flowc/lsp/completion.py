"""What can be typed at a place in a spec."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace

from flowc.analysis.includes import Read
from flowc.ir.types import Enum, Record, non_null
from flowc.lsp.declarations import wanted_under_with
from flowc.lsp.expression_completion import Suggestion, step_suggestion, suggestions_in
from flowc.lsp.expression_context import ExpressionContext, fragment_at
from flowc.lsp.fragments import REST_OF_WORD
from flowc.lsp.named_types import type_suggestions
from flowc.lsp.notation import about, brief
from flowc.lsp.view import FindView, View, view_at
from flowc.source import Source

_LISTS = (
    "tooptions",
    "participantagents",
    "outputfrom",
    "mcpservers",
    "delegates",
    "oneof",
)
_PLAIN = re.compile(r"(?!(?i:true|false|null)\Z)(?:[^\W\d]|\$)(?:[\w .-]*\w)?")


@dataclass(frozen=True)
class Completions:
    suggestions: list[Suggestion]
    start: int
    end: int
    """With `start`, the text that an offer replaces."""


def complete(
    source: Source, cursor: int, read: Read, find_view: FindView = view_at
) -> Completions:
    view = find_view(source, cursor, read, True)
    if view is None:
        return Completions([], cursor, cursor)
    rest = REST_OF_WORD.match(source.text, cursor)
    end = rest.end() if rest else cursor
    line_start = source.text.rfind("\n", 0, cursor) + 1
    node = view.node
    index = node.offset_of(view.offset)
    if index is not None and (typed := fragment_at(view, index)):
        suggestions = suggestions_in(typed, ExpressionContext(view, typed), node.style)
        start = node.span_within(index - len(typed.word), index).start
        start = view.repaired.back(start) if typed.word else cursor
        suggestions = [
            replace(o, text=_escaped(o.text, node.style)) for o in suggestions
        ]
        return Completions(suggestions, max(start, line_start), end)
    if view.role == "template":
        return Completions([], cursor, cursor)
    written = node.key_span if view.on_key and node.key_span else node.span
    start = max(view.repaired.back(written.start), line_start)
    quote = source.text[start] if start < cursor and source.text[start] in "\"'" else ""
    is_json = view.repaired.source.text[written.start] == '"' and not quote
    suggestions = [
        replace(suggestion, text=_written(view, suggestion, quote, is_json))
        for suggestion in _names(view)
    ]
    return Completions(suggestions, start + len(quote), end)


def _names(view: View) -> list[Suggestion]:
    spec, role = view.spec, view.role
    if role == "argument":
        return _arguments(view)
    if view.on_key:
        return []
    if role == "type":
        return type_suggestions(view)
    steps = [step for step in spec.wired if step.ref not in spec.roles.values()]
    suggestions: list[Suggestion] = []
    if role in ("step", "target"):
        suggestions = [step_suggestion(step, step.ref.name) for step in steps]
        if role == "target" and spec.kind != "Handoff":
            suggestions.append(Suggestion("$end", "$end", "keyword", "ends this path"))
    elif role == "delegate":
        own = {node.text for node in view.around("name")}
        suggestions = [
            step_suggestion(step, name)
            for name, step in spec.steps.items()
            if step.kind in ("agent", "workflow") and name not in own
            if step.ref not in spec.roles.values()
        ]
    elif role == "option":
        options = {node.text for node in view.around("toOptions")}
        suggestions = [
            step_suggestion(step, step.ref.name)
            for step in steps
            if step.ref.name in options
        ]
    elif role == "server":
        suggestions = [
            Suggestion(name, name, "module", "MCP server") for name in spec.servers
        ]
    elif role == "provider":
        suggestions = [
            Suggestion(name, name, "module", "provider") for name in spec.providers
        ]
    listed = {item.text for item in view.nodes[-2].items}
    return [suggestion for suggestion in suggestions if suggestion.label not in listed]


def _arguments(view: View) -> list[Suggestion]:
    found = wanted_under_with(view, view.keys[:-1] if view.on_key else view.keys)
    wanted = non_null(found[0]) if found else None
    if isinstance(wanted, Enum) and not view.on_key:
        return [Suggestion(str(value), str(value), "value") for value in wanted.values]
    if not isinstance(wanted, Record):
        return []
    given = view.nodes[-2].fields if view.on_key else {}
    return [
        Suggestion(
            name,
            name,
            "key",
            brief(field.type) + ("" if name in wanted.required else ", optional"),
            about(field.type),
        )
        for name, field in wanted.fields.items()
        if name not in given
    ]


def _written(view: View, suggestion: Suggestion, quote: str, is_json: bool) -> str:
    """A name as a whole value or key, quoted if it must be."""
    if quote:
        return _escaped(suggestion.text, quote)
    text = suggestion.text
    is_number = suggestion.kind == "value" and text.isdecimal()
    if not is_number and (is_json or not _PLAIN.fullmatch(text)):
        text = json.dumps(text, ensure_ascii=False)
    if suggestion.kind == "key":
        return _as_key(view, text)
    return f"[{text}]" if view.keys[-1].lower() in _LISTS else text


def _as_key(view: View, text: str) -> str:
    repaired, key = view.repaired, view.node.key_span
    if view.on_key:
        has_colon = view.node.value is not None
        return text if has_colon else f"{text}: "
    between = repaired.source.text[key.end : view.offset] if key else "\n"
    return f"{text}: " if "\n" in between else f"{{{text}: }}"


def _escaped(text: str, style: str) -> str:
    if style in ('"', "json"):
        return json.dumps(text, ensure_ascii=False)[1:-1]
    return text.replace("'", "''") if style == "'" else text

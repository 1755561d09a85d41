"""The words for each way in which a value can fail the schema.

Values are described by their kind and not repeated, since one may be a secret.
"""

from __future__ import annotations

from jsonschema import ValidationError

from flowc.diagnostics import Diagnostic, listed, suggest
from flowc.source import Span
from flowc.syntax.nodes import Node
from flowc.syntax.reader import quoted
from flowc.syntax.schema import Subschema, root_schema

_WANTED = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "`true` or `false`",
    "array": "a list",
    "object": "a mapping",
}
_FOUND = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    list: "a list",
    dict: "a mapping",
    type(None): "empty",
}
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "more than", "maximum": "at most"}


def not_a_spec(root: Node) -> Diagnostic:
    message = f"a spec must be a mapping, but this is {_FOUND[type(root.value)]}"
    hint = "Start it with keys such as `workflowType:`, `task:` and `agents:`."
    return Diagnostic(root.span, "wrong-type", message, hint)


def wrong_type(node: Node, subschema: Subschema, subject: str) -> Diagnostic:
    forms = (form for form in subschema.forms if form.name != "promptFile")
    kinds = list(dict.fromkeys(_WANTED[form.type] for form in forms if form.type))
    wanted = "a type" if subschema.name == "type" else " or ".join(kinds)
    found = _FOUND[type(node.value)]
    if isinstance(node.value, float) and subschema.type == "integer":
        found = "a fraction"
    message = f"{subject} must be {wanted}, but it is {found}"
    return Diagnostic(
        _place(node), "wrong-type", message, _wrong_type_hint(node, subschema)
    )


def _wrong_type_hint(node: Node, subschema: Subschema) -> str:
    form = subschema.forms[0]
    if subschema.name == "type":
        return _what_a_type_is(subschema)
    if node.value is None:
        return "Fill it in, or remove it."
    if form.type == "string":
        if form.words and len(subschema.forms) == 1:
            return f"Use {listed(form.words.values(), 'or')}."
        return "Give one value. If this is meant as text, put it in quotes."
    if form.type == "array":
        return "Put it in `[ ]`, or start each item with `- `."
    if form.type == "object":
        if form.required:
            return f"Write it as `{{{': …, '.join(form.required)}: …}}`."
        if form.each and form.each.name == "type":
            return "Give each field a name and a type, as in `{answer: string}`."
        return "Write `key: value` entries, with no `- ` before them."
    if form.type == "boolean":
        return "Write `true` or `false`, without quotes. Words such as `yes` are text."
    if isinstance(node.value, float):
        return "Round it."
    example = form.schema.get("default", 1)
    return f"Write digits alone, such as `{example}`, with no quotes or unit."


def broken_rule(
    node: Node, error: ValidationError, subschema: Subschema, subject: str
) -> Diagnostic:
    rule = str(error.validator)
    limit = error.validator_value
    if rule == "type":
        return wrong_type(node, subschema, subject)
    if isinstance(limit, list):
        message = f"{subject} cannot be {quoted(node.text)}"
        hint = suggest(node.text[:100], limit)
        if subject == "an item of `tools`":
            hint += " Python tools and built-in plugins go under `plugins`."
    elif rule in _BOUNDS:
        message = f"{subject} must be {_BOUNDS[rule]} {limit}"
        rules = [name for name in _BOUNDS if name in subschema.schema]
        bounds = " and ".join(
            f"{_BOUNDS[name]} {subschema.schema[name]}" for name in rules
        )
        hint = f"Use a number that is {bounds}, or leave the key out."
    elif node.value != "" and any("maxItems" in f.schema for f in subschema.forms):
        message = "a list type holds exactly one type"
        hint = "Write `[string]` for a list of text, or `{enum: [a, b]}` for a choice."
    else:
        message = f"{subject} is empty"
        hint = "Add at least one item." if rule == "minItems" else "Fill it in."
    return Diagnostic(node.span, "bad-value", message, hint)


def missing_keys(
    node: Node, keys: list[str], subschema: Subschema, subject: str
) -> Diagnostic:
    hint = f"Add {listed(keys)}."
    if len(keys) == 1 and (
        about := subschema.properties[keys[0]].schema.get("description")
    ):
        sentence = about.partition(". ")[0].removesuffix(".")
        hint = f"Add `{keys[0]}`: {sentence[0].lower()}{sentence[1:]}."
    message = f"{subject} has no {listed(keys, 'or')}"
    return Diagnostic(node.head, "missing-key", message, hint)


def unknown_key(
    key: str, node: Node, meant: str | None, subschema: Subschema, subject: str
) -> Diagnostic:
    span = node.head
    name, colon, _ = key.partition(":")
    root_key = root_schema().keys.get(key.lower())
    if colon and node.value is None:
        hint = "Put a space after the colon."
    elif (
        node.value is None and not span.source.text[span.end : node.span.start].strip()
    ):
        hint = "Inside `{ }` a comma ends the value. Quote text that holds one."
    elif meant:
        hint = f"Did you mean `{meant}`?"
    elif subschema.name == "typeDetails":
        hint = f"An object's fields go under `properties`. {_keys_here(subschema)}"
    elif subschema.name == "typesFile":
        hint = (
            "It holds only `types` and `imports`. To run a spec, use a `workflow` step."
        )
    elif root_key and root_key not in subschema.properties and subschema.name != "step":
        hint = f"`{root_key}` is a key of the spec's root. Move it there, or remove it."
    else:
        hint = f"Remove it, or check its indentation. {_keys_here(subschema)}"
    message = f"unknown key {quoted(name + colon)} in {subject}"
    return Diagnostic(span, "unknown-key", message, hint)


def _what_a_type_is(subschema: Subschema) -> str:
    scalars = ", ".join(f"`{name}`" for name in subschema.forms[0].words.values())
    return f"A type is {scalars}, a name under `types`, a list such as `[string]`, or a mapping such as `{{enum: [a, b]}}`."


def _keys_here(subschema: Subschema) -> str:
    return f"The keys here are {listed(subschema.properties, most=30)}."


def _place(node: Node) -> Span:
    """An empty value has no place of its own, so its key stands in."""
    empty = node.span.start == node.span.end
    return node.key_span if empty and node.key_span else node.span

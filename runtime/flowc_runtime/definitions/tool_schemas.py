"""Tool schemas that every provider accepts, and arguments as a schema means them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from flowc_runtime.definitions.exact import written_number

Schema = dict[str, Any]

_MOST_INLINED = 200
"""Definitions that refer to others can grow exponentially when written out."""
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
_DATA = ("default", "const", "enum", "examples")
_LEFT_OUT = ("$defs", "definitions", "$schema", "title", "discriminator")
_CONTAINERS: dict[type, str] = {dict: "object", list: "array"}
_ALTERNATIVES = ("anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_ALTERNATIVES, "allOf", "not", "enum", "const")


def wire_schema(whole: Schema) -> Schema:
    """One object with `properties`, and without the `$ref`s that Ollama drops.

    What a provider would refuse is said in a description instead. The tool itself still
    checks its arguments against the real schema.
    """
    inlined = 0

    def flat(node: Any, open_references: tuple[str, ...]) -> Any:
        nonlocal inlined
        if isinstance(node, list):
            return [flat(item, open_references) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            rest = {key: value for key, value in node.items() if key != "$ref"}
            target = _follow(whole, reference)
            nests = '"$ref"' in json.dumps(target)
            inlined += nests
            if reference in open_references or (nests and inlined > _MOST_INLINED):
                target, rest = {}, _outline(target) | rest
            return flat(target | rest, (*open_references, reference))
        result = {}
        for key, value in node.items():
            if key in _SCHEMA_MAPS and isinstance(value, dict):
                result[key] = {k: flat(v, open_references) for k, v in value.items()}
            elif key in _DATA:
                result[key] = value
            elif key not in _LEFT_OUT:
                result[key] = flat(value, open_references)
        return _with_items(result) if "array" in _own_types(result) else result

    return _one_object(flat(whole, ("#",)))


def parse_nested_json(value: Any, schema: Any) -> Any:
    """Models often send an object or a list as JSON text, where no text is allowed."""
    if not isinstance(value, str | list | dict):
        return value
    options = list(_options(schema))
    if isinstance(value, str):
        types = {kind for option in options for kind in _own_types(option) or ["any"]}
        if types & {"object", "array"} and not types & {"string", "any"}:
            with suppress(ValueError, RecursionError):
                # `int` refuses NaN.
                parsed = json.loads(
                    value, parse_float=written_number, parse_constant=int
                )
                if _CONTAINERS.get(type(parsed)) in types:
                    return parse_nested_json(parsed, schema)
        return value
    if isinstance(value, list):
        items = {"anyOf": [o["items"] for o in options if "items" in o]}
        return [parse_nested_json(item, items) for item in value]
    objects = [option for option in options if "object" in _own_types(option)]
    return {
        name: parse_nested_json(item, {"anyOf": [_field(o, name) for o in objects]})
        for name, item in value.items()
    }


def _field(schema: Schema, name: str) -> Any:
    fields = schema.get("properties") or {}
    return fields.get(name, schema.get("additionalProperties", True))


def _options(schema: Any) -> Iterator[Schema]:
    """The schemas of which a value must fit one. `{}` takes anything."""
    if not isinstance(schema, dict):
        yield from [{}] if schema else []
    elif "type" not in schema and (branches := _branches(schema, _ALTERNATIVES)):
        for branch in branches:
            yield from _options(branch)
    else:
        yield schema


def _branches(schema: Schema, keys: Iterable[str]) -> list[Any]:
    return [branch for key in keys for branch in schema.get(key) or ()]


def _own_types(schema: Schema) -> list[str]:
    kinds = schema.get("type")
    return kinds if isinstance(kinds, list) else [kinds] if kinds else []


def _outline(schema: Schema) -> Schema:
    """Stands for a definition that contains itself, or is too large to repeat."""
    outline = {"type": schema["type"]} if "type" in schema else {}
    fields = ", ".join(schema.get("properties") or ())
    return _noted(outline, f"Its fields are: {fields}.") if fields else outline


def _with_items(array: Schema) -> Schema:
    """A tuple's schema has one for each position, and providers want one for all."""
    items, positions = array.pop("items", None), array.pop("prefixItems", None) or []
    if isinstance(items, list):  # As JSON Schema wrote a tuple before 2020.
        items, positions = array.pop("additionalItems", None), items
    kinds = [*positions, items] if isinstance(items, dict) else positions
    array["items"] = _either(kinds)
    if positions and any(kind != kinds[0] for kind in kinds):
        return _noted(array, f"Its items, in order: {_as_text(positions)}")
    return array


def _one_object(schema: Schema) -> Schema:
    """Joins the fields of alternatives, which OpenAI refuses at the top."""
    rules = {key: schema.pop(key) for key in _REFUSED_AT_THE_TOP if key in schema}
    parts, options = (
        [_one_object(dict(b)) for b in _branches(rules, keys) if isinstance(b, dict)]
        for keys in (["allOf"], _ALTERNATIVES)
    )
    fields: Schema = {}
    for name in dict.fromkeys(n for option in options for n in option["properties"]):
        given = (o["properties"][name] for o in options if name in o["properties"])
        fields[name] = _either(given)
    required: list[str] = []
    for part in (*parts, {**schema, "properties": schema.get("properties") or {}}):
        fields |= part["properties"]
        required += _required(part)
    for name in _required(options[0]) if options else ():
        if all(name in _required(option) for option in options):
            required.append(name)
    schema |= {"type": "object", "properties": fields}
    if required:
        schema["required"] = list(dict.fromkeys(required))
    if rules:
        return _noted(schema, f"The arguments must also fit: {_as_text(rules)}")
    return schema


def _required(schema: Schema) -> list[str]:
    names = schema.get("required")
    return names if isinstance(names, list) else []


def _either(schemas: Iterable[Any]) -> Any:
    distinct = list({_as_text(schema): schema for schema in schemas}.values())
    return {"anyOf": distinct} if distinct[1:] else distinct[0] if distinct else {}


def _noted(schema: Schema, note: str) -> Schema:
    return schema | {"description": f"{schema.get('description') or ''} {note}".strip()}


def _as_text(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _follow(node: Any, reference: str) -> Schema:
    start, *path = reference.split("/")
    for part in path:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(key) if isinstance(node, dict) else None
    if start == "#" and isinstance(node, dict):
        return node
    return {"description": f"As defined at {reference}."}

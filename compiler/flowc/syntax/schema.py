"""The workflow schema, cut into one subschema for each place in a spec.

jsonschema checks one node at a time against its subschema. Each error then has its node
at hand, and `$ref` and `anyOf` are followed once, not once for every value.
"""

from __future__ import annotations

import json
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

_OWN_RULES = (
    "enum",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "minLength",
    "minItems",
    "maxItems",
)


class Subschema:
    def __init__(self, schema: dict[str, Any], name: str = "") -> None:
        self.schema = schema
        self.name = name
        """Its name under `$defs`, if it has one."""
        types = schema.get("type", [])
        self.types: list[str] = [types] if isinstance(types, str) else types
        self.type = self.types[0] if self.types else None
        """What a value becomes. The other types are spellings of it."""
        self.required: list[str] = schema.get("required", [])
        self.closed = schema.get("additionalProperties") is False
        self.words = {word.lower(): word for word in schema.get("enum", [])}

    @cached_property
    def forms(self) -> list[Subschema]:
        """The ways to write a value here, without those that only editors need."""
        if "anyOf" not in self.schema:
            return [self]
        options = [option for option in self.schema["anyOf"] if "pattern" not in option]
        return [form for option in options for form in _subschema(option).forms]

    @cached_property
    def properties(self) -> dict[str, Subschema]:
        declared = self.schema.get("properties", {})
        return {key: _subschema(schema) for key, schema in declared.items()}

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each key as the schema spells it, by its lower case."""
        return {key.lower(): key for key in self.properties}

    @cached_property
    def each(self) -> Subschema | None:
        """The subschema of a list's items, or of the values under a user's names."""
        schema = self.schema.get("items") or self.schema.get("additionalProperties")
        return _subschema(schema) if schema else None

    @cached_property
    def _validator(self) -> Draft202012Validator:
        rules = {rule: self.schema[rule] for rule in _OWN_RULES if rule in self.schema}
        return Draft202012Validator({"type": self.type, **rules} if self.type else {})

    def error(self, value: Any) -> ValidationError | None:
        """The first rule that a value breaks, whatever it may hold."""
        return next(self._validator.iter_errors(value), None)


@cache
def root_schema() -> Subschema:
    schema = files("flowc_schema").joinpath("workflow.schema.json").read_bytes()
    return Subschema(json.loads(schema))


@cache
def types_file_schema() -> Subschema:
    root = root_schema().schema
    keys = {key: root["properties"][key] for key in ("$schema", "imports", "types")}
    schema = {"type": "object", "additionalProperties": False, "properties": keys}
    return Subschema(schema, "typesFile")


@cache
def _defined(name: str) -> Subschema:
    return Subschema(root_schema().schema["$defs"][name], name)


def _subschema(schema: dict[str, Any]) -> Subschema:
    if "$ref" in schema:
        return _defined(schema["$ref"].removeprefix("#/$defs/"))
    return Subschema(schema)

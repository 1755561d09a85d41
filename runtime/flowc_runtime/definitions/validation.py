"""JSON data as values of declared types, and the schemas of those types."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

_NOT_STRICT = ("title", "default", "$defs")


class InvalidAnswer(ValueError):
    """Its message tells the model what to mend."""


@lru_cache(maxsize=4096)
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@lru_cache(maxsize=4096)
def strict_schema(shape: Any) -> dict[str, Any]:
    """A schema without references, in which every property is required."""
    whole = adapter(shape).json_schema()

    def strict(schema: dict[str, Any]) -> dict[str, Any]:
        if reference := schema.get("$ref"):
            schema = whole["$defs"][reference.rpartition("/")[2]] | schema
            del schema["$ref"]
        result = {k: v for k, v in schema.items() if k not in _NOT_STRICT}
        if "const" in result:
            result["enum"] = [result.pop("const")]
        if "items" in result:
            result["items"] = strict(result["items"])
        if "anyOf" in result:
            result["anyOf"] = [strict(option) for option in result["anyOf"]]
        if "properties" in result:
            fields = {k: strict(v) for k, v in result["properties"].items()}
            result |= {"properties": fields, "required": list(fields)}
            result["additionalProperties"] = False
        return result

    return strict(whole)


def explain(error: ValidationError) -> str:
    def place(location: tuple[int | str, ...]) -> str:
        parts = (f"[{p}]" if isinstance(p, int) else f".{p}" for p in location)
        return "".join(parts).lstrip(".") or "the value"

    faults = error.errors(include_url=False)
    return "; ".join(f"{place(fault['loc'])}: {fault['msg']}" for fault in faults[:8])


def validate(shape: Any, data: object) -> Any:
    """JSON data as a value of this type. Fields that nobody asked for are left out."""
    try:
        return adapter(shape).validate_json(json.dumps(data), extra="ignore")
    except ValidationError as error:
        raise InvalidAnswer(explain(error)) from None

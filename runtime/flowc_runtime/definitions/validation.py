"""JSON data as values of declared types, and the schemas of those types."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from flowc_runtime.definitions.exact import ExactData, Place
from flowc_runtime.definitions.values import Record

Extra = Literal["ignore", "forbid"] | None

DECIMAL_PATTERN = r"^-?[0-9]+(\.[0-9]+)?$"
_NOT_STRICT = ("title", "default", "$defs")


class InvalidAnswer(ValueError):
    """Its message tells the model what to mend."""


class Misfit(InvalidAnswer):
    """Data that is not of its type."""

    def __init__(self, faults: Mapping[Place, str]) -> None:
        super().__init__(_explained(faults))
        self.faults = faults


@lru_cache(maxsize=4096)
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class ExactSchema(GenerateJsonSchema):
    """Asks for a decimal as text, since most readers of JSON make a float of a number."""

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> dict[str, Any]:
        bounds = {"minimum": schema.get("ge"), "maximum": schema.get("le")}
        # JSON Schema's own bounds hold only for numbers.
        given = {
            f"x-{k}": f"{Decimal(v):f}" for k, v in bounds.items() if v is not None
        }
        return {"type": "string", "pattern": DECIMAL_PATTERN, **given}


def is_object(shape: Any) -> bool:
    return isinstance(shape, type) and issubclass(shape, Record)


@lru_cache(maxsize=4096)
def as_object(shape: Any) -> Any:
    """The type itself if it is one object, and else an object that holds it as `value`."""
    if is_object(shape):
        return shape
    return create_model("Answer", __base__=Record, value=(shape, ...))


@lru_cache(maxsize=4096)
def strict_schema(shape: Any) -> dict[str, Any]:
    """A schema without references, in which every property is required."""
    whole = adapter(shape).json_schema(schema_generator=ExactSchema)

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
    return _explained({fault["loc"]: fault["msg"] for fault in error.errors()})


def _explained(faults: Mapping[Place, str]) -> str:
    def spelt(place: Place) -> str:
        parts = (f"[{p}]" if isinstance(p, int) else f".{p}" for p in place)
        return "".join(parts).lstrip(".") or "the value"

    return "; ".join(f"{spelt(place)}: {faults[place]}" for place in list(faults)[:8])


def validate(shape: Any, data: object, extra: Extra = "ignore") -> Any:
    """JSON data as a value of this type. Fields that nobody asked for are left out."""
    return validate_with(adapter(shape), ExactData(shape, data), extra)


def validate_with(
    checker: TypeAdapter[Any],
    exact: ExactData,
    extra: Extra = None,
    strict: bool | None = None,
) -> Any:
    faults = dict[Place, str]()
    try:
        value = checker.validate_json(
            json.dumps(exact.data), extra=extra, strict=strict
        )
    except ValidationError as error:
        for fault in error.errors(include_url=False):
            if (place := exact.place_of(fault["loc"])) is not None:
                faults.setdefault(place, fault["msg"])
        faults = exact.faults | faults or {(): explain(error)}
    if faults := faults or exact.faults:
        raise Misfit(faults)
    return value


def validate_result(shape: Any, data: object) -> Any:
    """As strictly as a field is, even if it is no object: `"3"` is no integer."""
    if is_object(shape):
        return validate(shape, data)
    try:
        return validate(as_object(shape), {"value": data}).value
    except Misfit as error:
        raise Misfit({at[1:]: why for at, why in error.faults.items()}) from None

"""A workflow's typed inputs, from `--input` and `--input-file`."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from flowc_runtime.cli.file_inputs import read_path, with_files
from flowc_runtime.cli.flags import Flags
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.exact import ExactData, Place, written_number
from flowc_runtime.definitions.files import is_file_schema
from flowc_runtime.definitions.validation import (
    DECIMAL_PATTERN,
    Misfit,
    strict_schema,
    validate,
)
from flowc_runtime.definitions.values import Record, json_fields
from flowc_runtime.demo import sample_data

MAX_FILE_BYTES = 50_000_000

Schema = dict[str, Any]

_FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ssZ"}


def read_inputs(
    shape: type[Record], flags: Flags, spare: Collection[str] = ()
) -> dict[str, Any]:
    """The given inputs as JSON data. Those in `spare` need not be given."""
    if not (shape.model_fields or flags.inputs or flags.input_files):
        return {}
    schemas = _schemas(shape)
    data: dict[str, Any] = {}
    faults: dict[str, str] = {}
    given = [(*pair, False) for pair in flags.inputs]
    given += [(*pair, True) for pair in flags.input_files]
    for name, value, is_file in given:
        try:
            if name not in schemas:
                raise ValueError(_unknown(name, schemas))
            schema = _non_null(schemas[name])
            if is_file_schema(schema.get("items", {})) and not value.startswith("["):
                data.setdefault(name, []).append(read_path(value))
            elif name in data:
                raise ValueError("it is given twice")
            elif is_file and not is_file_schema(schema):
                data[name] = _parse(_read(value), schemas[name], is_file)
            else:
                data[name] = _parse(value, schemas[name], False)
        except ValueError as error:
            faults[name] = str(error)
    for place, fault in _misfits(shape, data):
        name = str(place[0]) if place else "inputs"
        if name in schemas and name not in data:
            if name not in spare:
                form = f"{name}=<{_describe(schemas[name])}>"
                faults.setdefault(name, f"it is missing; give it with --input {form}")
        elif name in data or name not in faults:
            inside = "".join(f"[{part!r}]" for part in place[1:])
            faults[name + inside] = fault
    if faults:
        raise SetupError(
            "\n".join(f"input {n}: {fault}" for n, fault in faults.items())
        )
    return cast(Schema, ExactData(shape, data).data)


def samples(shape: type[Record], flags: Flags) -> dict[str, Any]:
    """A sample for each required input that was not given."""
    given = {name for name, _ in (*flags.inputs, *flags.input_files)}
    missing = [name for name in _required(shape) if name not in given]
    return {name: sample_data(_schemas(shape)[name], name) for name in missing}


def describe_inputs(shape: type[Record]) -> str | None:
    if not shape.model_fields or not {"-h", "--help"} & set(sys.argv):
        return None
    lines = ["\b", "Inputs:"]
    for name, schema in _schemas(shape).items():
        optional = "" if name in _required(shape) else " (optional)"
        about = schema.get("description", "")
        lines.append(f"  {name}=<{_describe(schema)}>{optional}  {about}".rstrip())
    return "\n".join(lines)


def _schemas(shape: type[Record]) -> dict[str, Schema]:
    schemas: dict[str, Schema] = strict_schema(shape).get("properties", {})
    return schemas


def _required(shape: type[Record]) -> list[str]:
    return [name for name, field in json_fields(shape).items() if field.is_required()]


def _misfits(shape: type[Record], data: Schema) -> list[tuple[Place, str]]:
    try:
        validate(shape, data, "forbid")
    except Misfit as error:
        return list(error.faults.items())[:20]
    return []


def _read(path: str) -> str:
    try:
        with (
            sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb")
        ) as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB")
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _parse(value: str, schema: Schema, is_file: bool) -> Any:
    is_nullable = {"type": "null"} in schema.get("anyOf", ())
    schema = _non_null(schema)
    is_free_text = _describe(schema) == "text"
    if is_nullable and not is_free_text and value.strip() in ("", "null"):
        return value if value in schema.get("enum", ()) else None
    if choices := schema.get("enum"):
        # An editor ends a file with a line break that nobody means as a choice.
        for choice in (value, value.strip()) if is_file else (value,):
            if choice in choices:
                return choice
    if schema.get("type") == "string":
        return value if is_free_text or "enum" in schema else value.strip()
    if is_file_schema(schema):
        return read_path(value)
    try:
        data = json.loads(value, parse_float=written_number)
    except (ValueError, RecursionError) as error:
        shown = (
            f"the file is not JSON ({error})"
            if is_file
            else f"{value[:60]!r} is not JSON"
        )
        raise ValueError(f"{shown}; expected {_describe(schema)}") from None
    return with_files(data, schema)


def _non_null(schema: Schema) -> Schema:
    options = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    return options[0] if len(options) == 1 else schema


def _describe(schema: Schema) -> str:
    schema = _non_null(schema)
    if is_file_schema(schema):
        return "path"
    if is_file_schema(schema.get("items", {})):
        return "path, once for each file"
    if schema.get("pattern") == DECIMAL_PATTERN:
        return "decimal"
    if "format" in schema and schema["format"] in _FORMATS:
        return _FORMATS[schema["format"]]
    if "enum" in schema:
        return "|".join(
            c if isinstance(c, str) else json.dumps(c) for c in schema["enum"]
        )
    if "items" in schema:
        return f"JSON list of {_describe(schema['items'])}"
    names = {"string": "text", "boolean": "true|false", "object": "JSON object"}
    kind: str = schema.get("type", "JSON")
    return names.get(kind, kind)


def _unknown(name: str, known: Collection[str]) -> str:
    if close := get_close_matches(name, known, 1):
        return f"there is no such input; did you mean {close[0]}?"
    return f"there is no such input (inputs: {', '.join(known) or 'none'})"

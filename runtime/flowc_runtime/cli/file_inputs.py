"""Paths on a command line, where an input is a file or holds some."""

from __future__ import annotations

from typing import Any

from flowc_runtime.definitions.files import File, is_file_schema


def read_path(path: str) -> dict[str, Any]:
    """The file as JSON data. Raises a `ValueError` that says why not."""
    try:
        return File.read(path).inline()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def with_files(data: Any, schema: dict[str, Any]) -> Any:
    """JSON data with each path read that stands where the schema has a file."""
    for option in schema.get("anyOf", ()):
        data = with_files(data, option)
    if is_file_schema(schema):
        return read_path(data) if isinstance(data, str) else data
    if isinstance(data, list) and "items" in schema:
        return [with_files(item, schema["items"]) for item in data]
    if isinstance(data, dict) and (fields := schema.get("properties")):
        return {key: with_files(v, fields.get(key, {})) for key, v in data.items()}
    return data

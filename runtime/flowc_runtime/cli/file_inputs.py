"""Paths on a command line, where an input is a file or holds some."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from flowc_runtime.definitions.files import File, is_file_schema

_HERE = Path()


def read_path(path: str, folder: Path = _HERE) -> dict[str, Any]:
    """The file as JSON data. Raises a `ValueError` that says why not."""
    try:
        return File.read(folder / Path(path).expanduser()).inline()
    except RuntimeError:  # A `~` that names no user.
        raise ValueError(f"cannot read {path}: no such home folder") from None
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def with_files(data: Any, schema: dict[str, Any], folder: Path = _HERE) -> Any:
    """JSON data with each path read that stands where the schema has a file."""
    for option in schema.get("anyOf", ()):
        # Another variant may have a file under a name that is text in this one.
        if not isinstance(data, dict) or data.keys() <= set(
            option.get("properties", ())
        ):
            data = with_files(data, option, folder)
    if is_file_schema(schema):
        return read_path(data, folder) if isinstance(data, str) else data
    if isinstance(data, list) and "items" in schema:
        return [with_files(item, schema["items"], folder) for item in data]
    if isinstance(data, dict) and (fields := schema.get("properties")):
        return {
            key: with_files(v, fields.get(key, {}), folder) for key, v in data.items()
        }
    return data

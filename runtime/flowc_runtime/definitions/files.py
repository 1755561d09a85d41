"""An image, a PDF or a text file as a value, and the two forms that it has in JSON.

A file is written as a small *reference*, whose bytes stay in the run's `FileContents`.
It is read from such a reference, or *inline*, with its bytes. Neither names a path, so
no text from a model or a client can make flowc read one.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Final, Literal

from pydantic_core import PydanticCustomError, core_schema

MAX_FILE_BYTES = 20_000_000
PDF = "application/pdf"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"(?s)GIF8[79]a.{0,800}?\0",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"(\xef\xbb\xbf)?\s*%PDF-\d",
}
_TEXT_TYPE = re.compile(r"text/.+|application/(.+\+)?(json|xml|yaml)")
_MEDIA_TYPE = re.compile(r"[a-z]+/[a-z0-9.+-]+")
_REFERENCE_KEYS = {"name", "mediaType", "size", "sha256"}
INLINE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "mediaType": {"type": "string", "description": "Such as image/png."},
        "data": {
            "type": "string",
            "contentEncoding": "base64",
            "description": "The file's bytes in Base64, and never a path.",
        },
    },
    "required": ["mediaType", "data"],
}


class File:
    """An image, a PDF or UTF-8 text, of up to 20 MB. Anything else is a `ValueError`."""

    # No dataclass, whose bytes pydantic would write out wherever it meets one untyped.
    def __init__(self, data: bytes, media_type: str, name: str = "file") -> None:
        self.data: Final = data
        self.name: Final = name
        if not isinstance(data, bytes):
            raise TypeError("a File's data is bytes; for a path, use File.read(path)")
        if self.size > MAX_FILE_BYTES:
            raise ValueError(_too_large(self.name))
        media_type = media_type.partition(";")[0].strip().lower()
        if not _TEXT_TYPE.fullmatch(media_type):
            # Providers refuse a JPEG that is called a PNG.
            media_type = _type_by_content(self.data) or media_type
        self.media_type: Final = media_type
        if not _MEDIA_TYPE.fullmatch(media_type) or (
            self.kind == "text" and not _TEXT_TYPE.fullmatch(media_type)
        ):
            raise ValueError(f"{self.name} ({media_type}) is no image, PDF or text")
        if self.kind == "text" and not _is_text(self.data):
            raise ValueError(f"{self.name} is not UTF-8 text; save it as UTF-8")
        if self.kind != "text" and not self.data:
            raise ValueError(f"{self.name} is empty")

    def __repr__(self) -> str:
        return f"File(<{self.size} bytes>, {self.media_type!r}, {self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[bytes, str, str]:
        return self.data, self.media_type, self.name

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> File:
        path = Path(os.path.expanduser(path))
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(_too_large(path.name))
        return cls(data, _type_by_content(data) or _type_by_name(path, data), path.name)

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def kind(self) -> Literal["image", "pdf", "text"]:
        if self.media_type.startswith("image/"):
            return "image"
        return "pdf" if self.media_type == PDF else "text"

    @property
    def text(self) -> str:
        """That of a text file."""
        return self.data.decode("utf-8-sig").replace("\r\n", "\n")

    @cached_property
    def sha256(self) -> str:
        return sha256(self.data).hexdigest()

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    def inline(self) -> dict[str, Any]:
        return {"name": self.name, "mediaType": self.media_type, "data": self.base64}

    def reference(self) -> dict[str, Any]:
        """Within a run, this also keeps the bytes for whoever reads the reference."""
        if (contents := _in_use.get()) is not None:
            contents.add(self)
        about = {"name": self.name, "mediaType": self.media_type, "size": self.size}
        return about | {"sha256": self.sha256}

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            _validate,
            serialization=core_schema.plain_serializer_function_ser_schema(
                cls.reference, when_used="json"
            ),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> dict[str, Any]:
        return deepcopy(INLINE_SCHEMA)


class FileContents:
    """The bytes of one run's files, by their SHA-256."""

    def __init__(self, known: Mapping[str, bytes] | None = None) -> None:
        self.by_hash = dict(known or {})

    def add(self, file: File) -> None:
        self.by_hash.setdefault(file.sha256, file.data)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """References that are written or read within are to these."""
        before = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(before)


_in_use: ContextVar[FileContents | None] = ContextVar("files", default=None)


def contents_in_use() -> FileContents:
    """New ones, if none are."""
    return _in_use.get() or FileContents()


def is_reference(data: object) -> bool:
    return isinstance(data, dict) and data.keys() == _REFERENCE_KEYS


def is_file_schema(schema: Mapping[str, Any]) -> bool:
    return bool(schema.get("properties") == INLINE_SCHEMA["properties"])


def referenced(data: Any) -> File | None:
    """The file of this run that the JSON data refers to, if it is such a reference."""
    contents = _in_use.get()
    if contents is None or not is_reference(data):
        return None
    digest, media_type, name = data["sha256"], data["mediaType"], data["name"]
    if not all(isinstance(each, str) for each in (digest, media_type, name)):
        return None
    content = contents.by_hash.get(digest)
    return None if content is None else File(content, media_type, name)


def each_file(change: Callable[[File], object], data: Any) -> Any:
    """JSON data with each reference to a file of this run replaced."""
    if isinstance(data, dict):
        if file := referenced(data):
            return change(file)
        return {key: each_file(change, value) for key, value in data.items()}
    if isinstance(data, list):
        return [each_file(change, item) for item in data]
    return data


def files_in(data: Any) -> list[File]:
    """Those of this run that JSON data refers to."""
    found: list[File] = []
    each_file(found.append, data)
    return found


def with_references(data: Any) -> Any:
    """JSON data with each file that `File.inline` wrote as a reference instead."""
    if isinstance(data, dict):
        if data.keys() == INLINE_SCHEMA["properties"].keys():
            with suppress(ValueError):  # It only looks like one.
                return _from_json(data).reference()
        return {key: with_references(value) for key, value in data.items()}
    return [*map(with_references, data)] if isinstance(data, list) else data


def _validate(value: Any) -> File:
    try:
        return value if isinstance(value, File) else _from_json(value)
    except ValueError as error:
        raise PydanticCustomError("file", "{why}", {"why": str(error)}) from None


def _from_json(value: Any) -> File:
    if file := referenced(value):
        return file
    match value:
        case {"data": str(encoded), "mediaType": str(media_type)}:
            name = str(value.get("name") or "file")
            try:
                data = base64.b64decode("".join(encoded.split()), validate=True)
            except ValueError:
                raise ValueError(f"the data of {name} is not Base64") from None
            return File(data, media_type, name)
    raise ValueError(
        'expected a File, or in JSON {"name": …, "mediaType": …, "data": Base64}; '
        "a path is never read here"
    )


def _too_large(name: str) -> str:
    return f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB, the limit for a file"


def _type_by_content(data: bytes) -> str | None:
    return next((t for t, start in _SIGNATURES.items() if re.match(start, data)), None)


def _type_by_name(path: Path, data: bytes) -> str:
    from mimetypes import MimeTypes

    # Python's own table, as the system's would differ from machine to machine.
    named = MimeTypes().guess_type(f"file{path.suffix}")[0] or ""
    if named == PDF and b"%PDF-" in data[:1024]:  # Readers pass over what comes first.
        return PDF
    if named in _SIGNATURES:
        raise ValueError(f"{path.name} is damaged, or is not the {named} that it says")
    if named.startswith("image/") or _TEXT_TYPE.fullmatch(named):
        return named
    if not _is_text(data):
        raise ValueError(f"{path.name} is no image, PDF or UTF-8 text")
    return "text/plain"


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False

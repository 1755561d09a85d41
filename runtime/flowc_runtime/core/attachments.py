"""What a file adds to a model's request: its label, and the tokens that it counts as."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from contextlib import suppress

from flowc_runtime.definitions.files import File

IMAGE_TOKENS, PAGE_TOKENS = 1600, 3000
"""Estimates: each provider has its own formula, and scales a large picture down."""

_PAGE = re.compile(rb"/Type\s*/Page\b")
_OBJECT_STREAM = re.compile(rb"/Type\s*/ObjStm.{0,400}?stream\r?\n", re.DOTALL)
_MOST_INFLATED_BYTES = 1_000_000


def label(file: File) -> str:
    return f"[file: {file.name}]"


def as_text(file: File) -> str:
    """A text file, which every API takes as text."""
    return f"{label(file)}\n{file.text}"


def file_tokens(file: File, count: Callable[[str], int]) -> int:
    match file.kind:
        case "text":
            return count(as_text(file))
        case "image":
            return IMAGE_TOKENS
        case "pdf":
            return PAGE_TOKENS * max(1, _pages(file.data))


def _pages(pdf: bytes) -> int:
    """Since PDF 1.5, the objects that stand for pages may be in compressed streams."""
    pages, view = len(_PAGE.findall(pdf)), memoryview(pdf)
    for stream in _OBJECT_STREAM.finditer(pdf):
        with suppress(zlib.error):  # An encrypted one.
            packed = view[stream.end() : stream.end() + _MOST_INFLATED_BYTES]
            objects = zlib.decompressobj().decompress(packed, _MOST_INFLATED_BYTES)
            pages += len(_PAGE.findall(objects))
    return pages

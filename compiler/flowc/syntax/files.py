"""Bytes into text, and text into a tree."""

from __future__ import annotations

import io
import re

from flowc.diagnostics import Problems
from flowc.source import Source, Span
from flowc.syntax.json_reader import JsonReader
from flowc.syntax.nodes import Node
from flowc.syntax.reader import MAX_BYTES, SPLIT_HINT, Unreadable
from flowc.syntax.yaml_reader import YamlReader

_SECTIONS = ("agents", "steps", "deepresearch")
_SECTION = rf"(?:{'|'.join(_SECTIONS)})"
_YAML_SECTION = rf"""(?im)^\ufeff?["']?{_SECTION}["']?[ \t]*:"""
_FENCE = re.compile(r"(?m)\A\s*+(?:```|~~~).*|^(?:```|~~~)[`~]*+ *+\w*+ *+$")
_JSON_TOKEN = r'//.*|"(?:[^"\\\n]|\\.)*+"?|\w+|[][{}]'


def decode(name: str, data: bytes, problems: Problems) -> Source | None:
    if len(data) > MAX_BYTES:
        problems.append(_too_large(name).diagnostic)
        return None
    try:
        return Source(name, io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read())
    except UnicodeDecodeError as error:
        # The message points at the first byte that could not be read.
        text = error.object[: error.start].decode() + "\ufffd"
        span = Span(Source(name, text), len(text) - 1, len(text))
        hint = "Save it as UTF-8. It may now be UTF-16 or a Windows code page."
        problems.error(span, "encoding", "the file is not UTF-8 text", hint)
        return None


def parse(source: Source, problems: Problems) -> Node | None:
    """The file's data: JSON if its name says so, and otherwise YAML."""
    try:
        return _read(source, problems)
    except Unreadable as refusal:
        is_syntax = refusal.diagnostic.code == "syntax"
        if is_syntax and (fence := _FENCE.search(source.text)):
            span = Span(source, fence.end() - len(fence[0].lstrip()), fence.end())
            hint = "Keep only what stands between this line and its twin."
            problems.error(span, "syntax", "this is a Markdown code fence", hint)
        else:
            problems.append(refusal.diagnostic)
        return None


def names_a_section(source: Source) -> bool:
    """A quick test, which rules out most files that are no spec."""
    return re.search(_SECTION, source.text, re.IGNORECASE) is not None


def is_spec(source: Source) -> bool:
    """Whether a file found in a folder is meant as a spec, even a broken one."""
    if not names_a_section(source):
        return False
    if root := parse(source, Problems()):
        return any(key.lower() in _SECTIONS for key in root.fields)
    if re.search(r"(?im)^\W*(?<![\w-])workflowType[\"']?[ \t]*:", source.text[:4096]):
        return True
    if not is_json(source) and not source.text.lstrip().startswith("{"):
        return re.search(_YAML_SECTION, source.text) is not None
    depth = 0
    for token in re.finditer(_JSON_TOKEN, source.text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth <= 1 and token[0].strip('"').lower() in _SECTIONS:
            return True
    return False


def is_types_file(root: Node | None) -> bool:
    """Whether it holds only what a file under `imports` may."""
    fields = {key.lower(): node for key, node in (root.fields if root else {}).items()}
    has_types = "types" in fields and isinstance(fields["types"].value, dict)
    return has_types and fields.keys() <= {"$schema", "imports", "types"}


def _read(source: Source, problems: Problems) -> Node:
    if len(source.text) > MAX_BYTES:
        raise _too_large(source.name)
    root = (JsonReader if is_json(source) else YamlReader)(source, problems).read()
    if root is None:
        hint = (
            "Write something in it. `flowc init` makes a spec and a test to start from."
        )
        raise Unreadable(Span(source, 0, 0), "empty-file", "the file is empty", hint)
    return root


def is_json(source: Source) -> bool:
    return source.name.lower().endswith((".json", ".jsonc"))


def _too_large(name: str) -> Unreadable:
    message = f"the file is larger than {MAX_BYTES // 1_000_000} MB"
    return Unreadable(Span(Source(name, ""), 0, 0), "too-large", message, SPLIT_HINT)

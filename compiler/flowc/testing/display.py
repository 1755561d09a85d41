"""Values as people read them: as YAML, and expected beside actual."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import yaml

from flowc_runtime.definitions.values import to_json

_COLUMN = 44
_CONTEXT = 3
_LONGEST_VALUE = 400


class Inline(list[Any]):
    """A list that is written on one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, words: str) -> yaml.Node:
        style = "|" if "\n" in words else None
        # A block that keeps its last blank lines would take in those that follow it.
        ends_blank = words.endswith("\n\n") or words == "\n"
        if ends_blank or not words.replace("\n", "").isprintable():
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", words, style)

    def inline(self, items: Inline) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, True)

    def mapping(self, fields: dict[str, Any]) -> yaml.Node:
        is_order = any(key.startswith("$") for key in fields)
        return self.represent_mapping("tag:yaml.org,2002:map", fields, is_order)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Inline, _Dumper.inline)
_Dumper.add_representer(dict, _Dumper.mapping)
# flowc reads these as numbers, and PyYAML would leave them unquoted.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?|0o[0-7]+)$"),
    list("-+.0123456789"),
)


def as_yaml(data: object) -> str:
    written = yaml.dump(
        data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10_000
    )
    return written if isinstance(data, dict | list) else written.removesuffix("...\n")


def brief(value: object) -> str:
    shown = to_json(value)
    return shown if len(shown) <= _LONGEST_VALUE else f"{shown[:_LONGEST_VALUE]}…"


def side_by_side(expected: Sequence[str], actual: Sequence[str]) -> tuple[str, ...]:
    """Two columns, with `!` before the lines that differ."""
    rows = [(" ", "expected", "actual")]
    matcher = SequenceMatcher(None, expected, actual, autojunk=False)
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        left, right = list(expected[start:end]), list(actual[other_start:other_end])
        if kind == "equal" and len(left) > 2 * _CONTEXT + 1:
            left = right = [*left[:_CONTEXT], "…", *left[-_CONTEXT:]]
        for pair in zip_longest(left, right, fillvalue=""):
            pieces = zip_longest(*map(_wrapped, pair), fillvalue="")
            rows += ((" " if kind == "equal" else "!", a, b) for a, b in pieces)
    width = max(len(left) for _, left, _ in rows)
    return tuple(f"{mark} {a:{width}}  |  {b}".rstrip() for mark, a, b in rows)


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, _COLUMN) or [""]

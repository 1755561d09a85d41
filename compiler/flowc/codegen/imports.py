"""A module's imports, in the order that ruff's import sorter leaves alone."""

from __future__ import annotations

import re
import sys
from collections import defaultdict

from flowc.codegen.library import Library
from flowc.ir.imports import PLUGINS, Import


def import_blocks(
    taken: Library, imports: dict[Import, str]
) -> tuple[list[list[str]], list[str]]:
    """The blocks of library imports, and the user's, which are each a block."""
    library: dict[str, list[str]] = defaultdict(list)
    for one in taken.used:
        library[one.module].append(one.name)
    own: dict[str, list[str]] = defaultdict(list)
    renamed = []
    for wanted, name in imports.items():
        if name != wanted.name:
            renamed.append(f"from {wanted.module} import {wanted.name} as {name}")
        else:
            (library if wanted.module == PLUGINS else own)[wanted.module].append(name)
    lines = {module: [_line(module, names)] for module, names in library.items()}
    for one in sorted(taken.renamed, key=lambda one: _order(one.name)):
        own_line = f"from {one.module} import {one.name} as {one.name}_"
        lines.setdefault(one.module, []).append(own_line)
    for written in lines.values():
        written.sort(key=lambda line: _order(line.split()[3].rstrip(",")))
    blocks = [
        [
            line
            for module in sorted(lines)
            for line in lines[module]
            if (module in sys.stdlib_module_names) == is_standard
        ]
        for is_standard in (True, False)
    ]
    return [block for block in blocks if block], [
        *(_line(*entry) for entry in sorted(own.items())),
        *sorted(renamed),
    ]


def _line(module: str, names: list[str]) -> str:
    return f"from {module} import {', '.join(sorted(names, key=_order))}"


def _order(name: str) -> tuple[int, str, str]:
    """Constants, then classes, then the rest, with numbers in natural order."""
    kind = 0 if len(name) > 1 and name.isupper() else 1 if name[0].isupper() else 2
    return kind, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name

"""A module's imports, in the order that ruff's import sorter leaves alone."""

from __future__ import annotations

import re
import sys
from collections import defaultdict

from flowc.ir.imports import PLUGINS, Import


def import_blocks(
    used: set[Import], imports: dict[Import, str]
) -> tuple[list[list[str]], list[str]]:
    """The blocks of library imports, and the user's, which are each a block."""
    library: dict[str, list[str]] = defaultdict(list)
    for one in used:
        library[one.module].append(one.name)
    own: dict[str, list[str]] = defaultdict(list)
    renamed = []
    for wanted, name in imports.items():
        if name != wanted.name:
            renamed.append(f"from {wanted.module} import {wanted.name} as {name}")
        else:
            (library if wanted.module == PLUGINS else own)[wanted.module].append(name)
    lines = {module: _line(module, names) for module, names in sorted(library.items())}
    blocks = [
        [
            line
            for module, line in lines.items()
            if (module in sys.stdlib_module_names) == is_standard
        ]
        for is_standard in (True, False)
    ]
    return [block for block in blocks if block], [
        *(_line(*entry) for entry in sorted(own.items())),
        *sorted(renamed),
    ]


def _line(module: str, names: list[str]) -> str:
    def order(name: str) -> tuple[int, list[str], str]:
        """Constants, then classes, then the rest, with numbers in natural order."""
        kind = 0 if len(name) > 1 and name.isupper() else 1 if name[0].isupper() else 2
        return (
            kind,
            [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())],
            name,
        )

    return f"from {module} import {', '.join(sorted(names, key=order))}"

"""A module's imports, in the order that ruff's import sorter leaves alone."""

from __future__ import annotations

import ast
import re
from collections import defaultdict

from flowc.codegen.names import LIBRARY
from flowc.ir.imports import PLUGINS, Import

_STANDARD = ("dataclasses", "typing")


def import_blocks(
    body: str, imports: dict[Import, str]
) -> tuple[list[list[str]], list[str]]:
    """The blocks of library imports, and the user's, which are each a block."""
    found = (node for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name))
    used = {name.id for name in found if isinstance(name.ctx, ast.Load)}
    library = {
        module: [name for name in names if name in used]
        for module, names in LIBRARY.items()
    }
    own: dict[str, list[str]] = defaultdict(list)
    renamed = []
    for wanted, name in imports.items():
        if name != wanted.name:
            renamed.append(f"from {wanted.module} import {wanted.name} as {name}")
        else:
            (library if wanted.module == PLUGINS else own).setdefault(
                wanted.module, []
            ).append(name)
    lines = {
        module: _line(module, names)
        for module, names in sorted(library.items())
        if names
    }
    blocks = [
        [line for module, line in lines.items() if (module in _STANDARD) == is_standard]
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

"""A template makes text, and text cannot hold a file."""

from __future__ import annotations

import re

from flowc.diagnostics import Problems, clipped
from flowc.ir.expressions import Expr, Filtered, Join, Text
from flowc.ir.printing import spell
from flowc.ir.scalars import FILE, STRING
from flowc.ir.types import holds_file
from flowc.syntax import Node


def check_not_printed(expr: Expr, node: Node, problems: Problems) -> None:
    for part in expr.walk():
        if isinstance(part, Text | Join | Filtered) and part.type == STRING:
            for value in filter(lambda one: holds_file(one.type), part.operands):
                _report(value, node, problems)


def _report(value: Expr, node: Node, problems: Problems) -> None:
    written = spell(value)
    found = re.search(rf"\{{\{{-?\s*({re.escape(written)})(?![\w.\[])", node.text)
    verb = "is" if value.type == FILE else "holds"
    problems.error(
        node.span_within(*found.span(1)) if found else node.span,
        "file-as-text",
        f"`{clipped(written, 60)}` {verb} a file, which text cannot carry",
        "List the file under an agent's `attach`. To mention it, read its `.name`.",
    )

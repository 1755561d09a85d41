"""Finds templates that YAML has cut short, by taking ` #` for a comment's start."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flowc.diagnostics import Diagnostic
from flowc.source import Span
from flowc.syntax.nodes import Node

_COMMENT = re.compile(r"[ \t]++(#.*)")
_TAG = re.compile(r"\{\{|\{%|\}\}|%\}")


def cut_templates(node: Node) -> Iterator[Diagnostic]:
    """`node` is a template, or data that holds some."""
    if isinstance(node.value, dict | list):
        for child in (*node.items, *node.fields.values()):
            yield from cut_templates(child)
        return
    source = node.span.source
    comment = None if node.style else _COMMENT.match(source.text, node.span.end)
    if comment and _TAG.search(comment[1]):
        yield Diagnostic(
            Span(source, *comment.span(1)),
            "template-in-comment",
            "YAML takes this for a comment, so it is no part of the template",
            "Put the value in quotes, with this inside them unless it is a comment.",
            "warning",
        )

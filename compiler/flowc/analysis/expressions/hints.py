"""Guesses, from all that a spec declares, what a wrong name was meant to be."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from flowc.analysis.expressions.scope import Site
from flowc.analysis.resolve.declarations import Symbols
from flowc.diagnostics import Diagnostic
from flowc.ir import types
from flowc.ir.types import Enum, Type


def _fields(symbols: Symbols) -> Iterator[tuple[str, str, Type]]:
    owners = {
        "inputs": symbols.inputs,
        **{name: step.yields for name, step in symbols.steps.items()},
    }
    for owner, type_ in owners.items():
        for name, held in types.fields_of(type_).items():
            yield owner, name, held


def declared_as(name: str, symbols: Symbols) -> str | None:
    """For a bare word that is a field or an enum's value, how to write that."""
    fields = list(_fields(symbols))
    if owners := [
        owner for owner, field, _ in fields if field == name and owner.isidentifier()
    ]:
        return f"{owners[0]}.{name}"
    held = [
        *(held for _, _, held in fields),
        *(step.yields for step in symbols.steps.values()),
    ]
    return (
        f'"{name}"'
        if any(isinstance(t, Enum) and name in t.values for t in held)
        else None
    )


def blame_odd_names(site: Site, problems: list[Diagnostic]) -> list[Diagnostic]:
    """`first-name` reads as a subtraction: one mistake, whatever errors came of it."""
    symbols, text = site.scope.symbols, site.node.text
    spellings = {
        name: f"[{json.dumps(name, ensure_ascii=False)}]"
        for _, name, _ in _fields(symbols)
    }
    spellings |= {
        name: f"steps[{json.dumps(name, ensure_ascii=False)}]" for name in symbols.steps
    }
    for name in (
        name for name in spellings if name in text and not name.isidentifier()
    ):
        for found in re.finditer(rf"""(?<![\w"']){re.escape(name)}(?![\w"'])""", text):
            span = site.node.span_within(*found.span())
            rest = [p for p in problems if not span.start <= p.span.start < span.end]
            if len(rest) < len(problems):
                message = f"`{name}` is not one word, so it cannot stand bare"
                problems = [
                    *rest,
                    Diagnostic(
                        span, "unknown-name", message, f"Write `{spellings[name]}`."
                    ),
                ]
    return problems

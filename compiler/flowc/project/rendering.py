"""Diagnostics as text for people, as JSON, and as GitHub annotations."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable

from flowc.diagnostics import Diagnostic
from flowc.source import Source, Span

_MAX_LINE = 120
_LEAD = 50
"""How much of a longer line is shown before the place."""
_COLOURS = {
    "error": "1;31",
    "warning": "1;33",
    "frame": "34",
    "bold": "1",
    "hint": "36",
}
_HARMFUL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
# A secret may share its line with another mistake, or stand in a file that does not
# parse, so what looks like one is masked even when it was not reported.
_VALUE = r"""["']?+[ \t]*+[:=][ \t]*+["']?+(?!(?:\w+ )?(?:\$\{\w+\}|\{\{))"""
_SECRET = re.compile(
    rf"""(?:api[-_ ]?key|authorization){_VALUE}([^"',}}\n]++)"""
    rf"""|(?:token|secret|password|[-_]key){_VALUE}([^\s"',}}]{{8,}}+)"""
    r"""|--[\w-]{0,20}(?:key|token|secret|password)["', ]++(?!\$)([^\s"',\]]++)"""
    r"""|\bbearer ++(?!\$)([^\s"',}]{8,}+)"""
    r"""|\b(sk-[\w-]{8,}+)"""
    r"""|://([^\s/@"']++)@"""
    r"""|://[^\s?"']{1,300}+\?([^\s"'{]++)(?!\{)""",
    re.IGNORECASE,
)


def as_text(problems: Iterable[Diagnostic], colour: bool) -> str:
    """Each problem with its source line and hint, and a blank line between them."""
    problems = list(problems)
    masked = _masked_texts(problems)
    return "\n".join(
        _block(problem, masked[problem.span.source], colour) for problem in problems
    )


def as_json(problems: Iterable[Diagnostic]) -> str:
    rows = []
    for problem in problems:
        line, column = problem.span.source.position(problem.span.start)
        rows.append(
            {
                "file": problem.span.source.name,
                "line": line,
                "column": column,
                "severity": problem.severity,
                "code": problem.code,
                "message": problem.message,
                "hint": problem.hint,
            }
        )
    return json.dumps(rows, indent=2) + "\n"


def as_github(problems: Iterable[Diagnostic]) -> str:
    commands = []
    for problem in problems:
        span = problem.span
        line, column = span.source.position(span.start)
        place = {
            "file": span.source.name,
            "line": line,
            "col": column,
            "endColumn": column + max(_end_on_line(span) - span.start - 1, 0),
            "title": problem.code,
        }
        properties = ",".join(
            f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in place.items()
        )
        text = _escaped(f"{problem.message}\n{problem.hint}")
        commands.append(f"::{problem.severity} {properties}::{text}\n")
    return "".join(commands)


def _escaped(text: str) -> str:
    return harmless(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _block(problem: Diagnostic, text: str, colour: bool) -> str:
    def paint(role: str, words: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{words}\x1b[0m" if colour else words

    span, severity = problem.span, problem.severity
    line, column = span.source.position(span.start)
    place = paint("bold", f"{harmless(span.source.name)}:{line}:{column}:")
    label = paint(severity, f"{severity}[{problem.code}]:")
    rows = [f"{place} {label} {paint('bold', harmless(problem.message))}"]
    margin = " " * (len(str(line)) + 1)
    before, marked, after = _excerpt(span, text)
    if shown := (before + marked + after).rstrip():
        carets = paint(severity, "^" * max(cells(marked), 1))
        rows.append(f"{paint('frame', f' {line} |')} {shown}")
        rows.append(f"{paint('frame', f'{margin} |')} {' ' * cells(before)}{carets}")
    rows.append(f"{margin} {paint('hint', 'hint:')} {harmless(problem.hint)}")
    return "\n".join(rows) + "\n"


def _excerpt(span: Span, text: str) -> list[str]:
    """The span's first line, fit to print: before the span, within it and after."""
    line_start, line_end = _line_around(span)
    start = line_start
    if line_end - line_start > _MAX_LINE:
        start = max(line_start, span.start - _LEAD)
    end = min(line_end, start + _MAX_LINE)
    marked = text[span.start : min(span.end, end)].rstrip()
    opening = "…" if start > line_start else ""
    closing = "…" if end < line_end else ""
    parts = [
        opening + text[start : span.start],
        marked,
        text[span.start + len(marked) : end].rstrip("\r") + closing,
    ]
    return [harmless(part.replace("\t", "    ")) for part in parts]


def _line_around(span: Span) -> tuple[int, int]:
    starts = span.source.line_starts
    line, _ = span.source.position(span.start)
    end = starts[line] - 1 if line < len(starts) else len(span.source.text)
    return starts[line - 1], end


def _end_on_line(span: Span) -> int:
    return min(span.end, _line_around(span)[1])


def _masked_texts(problems: list[Diagnostic]) -> dict[Source, str]:
    """Each file's text with stars for its secrets, so that positions still hold."""
    secrets: dict[Source, list[tuple[int, int]]] = {}
    for problem in problems:
        source = problem.span.source
        if source not in secrets:
            likely = _SECRET.finditer(source.text)
            secrets[source] = [found.span(found.lastindex or 0) for found in likely]
        if problem.code == "literal-secret":
            secrets[source].append((problem.span.start, problem.span.end))
    return {source: _starred(source.text, spans) for source, spans in secrets.items()}


def _starred(text: str, spans: list[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            parts += [text[done:start], "*" * (end - start)]
            done = end
    return "".join(parts) + text[done:]


def harmless(text: str) -> str:
    """Spells out the characters that would drive a terminal or reorder a line."""
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], text)


def cells(text: str) -> int:
    """How many cells of a terminal the text takes."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )

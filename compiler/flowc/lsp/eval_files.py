"""The diagnostics that an open eval file shows."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from flowc.analysis.includes import Read, included_name, recording
from flowc.diagnostics import Problems
from flowc.evaluation.files import has_eval_name
from flowc.evaluation.reader import read_plan
from flowc.lsp.diagnostics import FileDiagnostic
from flowc.project.companions import specs_beside
from flowc.source import Source, Span
from flowc.syntax import decode, parse


def is_evaluation(source: Source) -> bool:
    """Other tools have files of such names too, but with no spec beside them."""
    path = Path(source.name)
    return has_eval_name(path) and bool(specs_beside(path))


def eval_diagnostics(
    source: Source, read: Read
) -> tuple[list[FileDiagnostic], list[str]]:
    """Also the files that they depend on. The spec's own mistakes show in the spec."""
    needed = [str(path) for path in specs_beside(Path(source.name))[:1]]

    try:
        spec = decode(needed[0], read(needed[0]), Problems()) if needed else None
    except OSError:
        spec = None
    problems = (
        read_plan(source, spec, recording(read, needed.append))[1]
        if spec
        else Problems()
    )
    root = parse(source, Problems())
    if root and (data := root.get_any_case("data")):
        needed.append(included_name(data))
    found = [FileDiagnostic(p) for p in problems if p.span.source == source]
    elsewhere = (p for p in problems if p.span.source != source)
    if first := next((p for p in elsewhere if p.severity == "error"), None):
        message = f"the scores are checked once the spec has no errors: {first.message}"
        here = replace(first, span=Span(source, 0, 0), message=message)
        found.append(FileDiagnostic(here, first.span))
    return found, needed

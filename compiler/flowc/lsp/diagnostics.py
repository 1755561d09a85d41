"""The diagnostics that an open file shows."""

from __future__ import annotations

import os.path
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePath

from flowc.analysis.includes import Read, included_name, recording
from flowc.analysis.pipeline import analyse, analyse_types
from flowc.analysis.prompt_files import references
from flowc.analysis.resolve.steps import KINDS
from flowc.diagnostics import Diagnostic, Problems
from flowc.lsp.recovery import repair
from flowc.project.loading import has_spec_name
from flowc.source import Source, Span
from flowc.syntax import Node, is_spec, parse, read_spec
from flowc.syntax.files import is_types_file, names_a_section


@dataclass(frozen=True)
class FileDiagnostic:
    problem: Diagnostic
    origin: Span | None = None
    """Where the mistake is, if that is in another file."""


def is_served(source: Source) -> bool:
    """Stricter than a build, as an editor also opens CI files that have `steps`."""
    may_be = names_a_section(source) or "types" in source.text
    if not (has_spec_name(PurePath(source.name)) and may_be):
        return False
    if is_types_file(root := parse(repair(source)[0].source, Problems())):
        return True
    if root is None:
        return is_spec(source)
    agents, steps = root.get_any_case("agents"), root.get_any_case("steps")
    if root.get_any_case("deepResearch") or (agents and _could_be_agents(agents)):
        return True
    if root.get_any_case("workflowType") and (agents or steps):
        return True
    return any(
        s.get_any_case(kind) for s in (steps.items if steps else ()) for kind in KINDS
    )


def _could_be_agents(node: Node) -> bool:
    return node.value is None or any(item.fields for item in node.items)


def diagnostics_of(
    source: Source, read: Read
) -> tuple[list[FileDiagnostic], list[str]]:
    """Also the files that they depend on, whether or not those exist."""
    needed: list[str] = []

    checked, problems = analyse(source, recording(read, needed.append))
    steps = checked.spec.steps.values() if checked else ()
    paths = [step.settings["workflow"] for step in steps if step.kind == "workflow"]
    if checked and is_types_file(checked.spec.root):
        problems = analyse_types(source, read)
    if checked and (imports := checked.spec.root.get("imports")):
        paths += imports.items
    if checked and needed and (root := read_spec(source, Problems())):
        paths += (owner.fields[key].fields["file"] for owner, key in references(root))
    direct = {included_name(path): path.span for path in reversed(paths)}
    # Files are read depth first, so a nested one follows the one that includes it.
    through = {}
    span = Span(source, 0, 0)
    for name in needed:
        through[name] = span = direct.get(name, span)
    found = []
    for problem in problems:
        origin = problem.span
        if origin.source.name == source.name:
            found.append(FileDiagnostic(problem))
        elif problem.severity == "error":
            name = os.path.relpath(origin.source.name, os.path.dirname(source.name))
            line, _ = origin.source.position(origin.start)
            message = f"{name}:{line}: {problem.message}"
            here = replace(problem, span=through[origin.source.name], message=message)
            found.append(FileDiagnostic(here, origin))
    return found, needed


def diagnostics_in_prompt(
    spec: Source, is_own: Callable[[str], bool], read: Read
) -> tuple[list[FileDiagnostic], list[str]]:
    """Those of the spec's that lie in a prompt file, as `diagnostics_of` gives them."""
    needed = [spec.name]

    problems = analyse(spec, recording(read, needed.append))[1]
    return [FileDiagnostic(p) for p in problems if is_own(p.span.source.name)], needed

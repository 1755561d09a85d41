"""Adds a recorded run to a test file, once it is seen to pass there."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from flowc.diagnostics import Problems
from flowc.project.loading import BadUse, Loaded, read_file, show
from flowc.project.recorded import Recorded
from flowc.project.writing import write_atomically
from flowc.source import Source
from flowc.syntax import Node, decode, parse
from flowc.testing.case_reader import not_a_list, read_cases
from flowc.testing.cases import Case, Failure
from flowc.testing.display import Inline, as_yaml
from flowc.testing.file_values import with_saved_files
from flowc.testing.runner import CaseResult, run_case
from flowc.testing.transcriber import Transcriber
from flowc_runtime.cli.resume_command import resume_command

_ENDED = ("completed", "incomplete", "failed", "waiting")


def append_run(run: Recorded, loaded: Loaded, path: Path) -> str:
    """Gives the new case's name."""
    if run.info.status not in _ENDED:
        command = resume_command(run.info.id, run.resume_with)
        raise BadUse(
            f"run {run.info.id} is {run.info.status}, so it has no outcome to expect. "
            f"Let it end first, or go on with `{command}`."
        )
    old, root = _existing(path)
    names = {n.fields["name"].text for n in root.items if n.get("name")} if root else ()
    name, number = f"run {run.info.id}", 1
    while name in names:
        number += 1
        name = f"run {run.info.id} ({number})"
    reasons: list[Failure] = []
    files = run.files
    for whole in (False, True):
        data = Transcriber(run, loaded.spec, whole).case(name)
        case, result = _trial(data, files, loaded)
        if result.failures and _leave_out_unreached(data, case, result, run):
            case, result = _trial(data, files, loaded)
        if not result.failures:
            data = with_saved_files(data, files, path)
            _write(path, _appended(old, root, data), root, data)
            return name
        reasons = reasons or result.failures
    said = (f"  {line}" for f in reasons for line in (f.message, *f.details))
    raise BadUse(
        f"run {run.info.id} would not pass as a case of {loaded.path}, so nothing was "
        "written. The spec may have changed since, or the run may have ended on a "
        "limit or a tool's approval, which answers cannot bring about.\n"
        + "\n".join(said)
    )


def _existing(path: Path) -> tuple[str, Node | None]:
    data = read_file(path) if path.exists() else b""
    problems = Problems()
    # Line ends and a BOM are kept, which `decode` would not do.
    text = data.decode() if decode(str(path), data, problems) else ""
    root = parse(Source(str(path), text), problems)
    if root and not isinstance(root.value, list):
        problems.append(not_a_list(root))
    if faults := Problems(p for p in problems if p.code != "empty-file"):
        show(faults)
        raise click.exceptions.Exit(2)
    return text, root


def _trial(
    data: dict[str, Any], files: Mapping[str, bytes], loaded: Loaded
) -> tuple[Case | None, CaseResult]:
    problems = Problems()
    with TemporaryDirectory() as folder:
        path = Path(folder, "case.yaml")
        written = as_yaml([with_saved_files(data, files, path)])
        cases = read_cases(Source(str(path), written), loaded, problems)
        if problems:
            return None, CaseResult([Failure(p.span, p.message) for p in problems])
        return cases[0], run_case(cases[0], loaded)


def _leave_out_unreached(
    data: dict[str, Any], case: Case | None, result: CaseResult, run: Recorded
) -> bool:
    """A step may fail again unasked, and how far others get by then is timing."""
    if case is None or len(case.answers) != len(data.get("answers", ())):
        return False
    has_failed = run.info.status == "failed"
    visits = list(run.trace.walk())
    has_returned = any(visit.kind == "return" for visit in visits)
    cut_short = has_failed or has_returned or any(v.status == "failed" for v in visits)
    if not cut_short:
        return False
    kept = zip(data.get("answers", ()), case.answers)
    data["answers"] = [entry for entry, one in kept if one not in result.unused]
    if has_failed or has_returned:
        data["expect"]["steps"] = Inline(result.steps)
    return True


def _appended(old: str, root: Node | None, data: dict[str, Any]) -> str:
    line_end = "\r\n" if "\r\n" in old else "\n"
    at = len(old)
    addition = as_yaml([data])
    if root and old.startswith("[", root.span.start):
        at = old.index("]", root.span.end - 1)
        needs_comma = root.items and not old[:at].rstrip().endswith(",")
        comma = ", " if needs_comma else ""
        return old[:at] + comma + json.dumps(data, ensure_ascii=False) + old[at:]
    if root:
        at = min(root.span.end, at)
        column = root.span.source.position(root.span.start)[1]
        margin = column - 1 - (old[: root.span.start] == "\ufeff")
        addition = textwrap.indent(addition, " " * margin)
    if before := old[:at].lstrip("\ufeff"):
        blank = before.replace("\r", "").endswith("\n\n")
        addition = "\n" * (2 - before.endswith("\n") - blank) + addition
    return old[:at] + addition.replace("\n", line_end) + old[at:]


def _write(path: Path, text: str, root: Node | None, data: dict[str, Any]) -> None:
    problems = Problems()
    new = parse(Source(str(path), text), problems)
    if problems or not new or new.plain() != [*(root.plain() if root else ()), data]:
        raise BadUse(
            f"a case cannot be added to {path} without changing its last one, so "
            "nothing was written. End the file with a comment line, and try again."
        )
    try:
        write_atomically(path, text)
    except OSError as error:
        raise BadUse(f"cannot write {path}: {error.strerror}.") from None

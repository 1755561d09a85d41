"""Puts the page together. All text reaches it through Jinja's escaping."""

from __future__ import annotations

import base64
import hashlib
import os
from datetime import UTC, datetime
from importlib.resources import files
from itertools import chain

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flowc.diagnostics import counted
from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc.ir.steps import Agent
from flowc.ir.teams import Handoff
from flowc.project.loading import BadUse, check_file
from flowc.project.recorded import Recorded
from flowc.project.visits import Visit
from flowc.report import timeline
from flowc.report.activities import shown, spent
from flowc.report.drawing import draw
from flowc.report.paths import Path, paths
from flowc.report.upstream import answers_sent
from flowc_runtime.definitions.usage import format_cost

MARK = "<!doctype html>\n<!-- Written by flowc report. -->"


def page(run: Recorded) -> str:
    info, rows, spec = run.info, timeline.rows_of(run), _spec(run)
    found = paths(run.trace, spec, info.status in ("completed", "incomplete"))
    is_edited = bool(spec and _newest_edit(spec) > info.started)
    if not is_edited:
        _add_instructions(found, rows)
        _add_upstream(found, rows)
    seconds = timeline.length(run)
    environment = Environment(
        loader=PackageLoader("flowc_templates", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": shown,
        "counted": counted,
        "spent": spent,
        "cost": format_cost,
        "duration": timeline.duration,
        "grouped": "{:,}".format,
        "px": "{:.1f}".format,
    }
    return environment.get_template("report.html.jinja").render(
        mark=Markup(MARK),
        info=info,
        started=datetime.fromtimestamp(info.started, UTC).astimezone(),
        seconds=seconds,
        axis=timeline.axis(seconds),
        ticks=timeline.TICKS,
        at_once=timeline.most_at_once(rows.values()),
        rows=rows,
        culprit=_culprit(run, rows),
        warnings=list(dict.fromkeys([*info.warnings, *_messages(run, "warning")])),
        notices=_messages(run, "notice"),
        drawings=[draw(path, rows) for path in found],
        graph_note=_graph_note(run, found, is_edited),
        style=_asset("report.css"),
        script=_asset("report.js"),
    )


def _messages(run: Recorded, kind: str) -> list[str]:
    return [e.data["message"] for e in run.trace.events if e.data["type"] == kind]


def _spec(run: Recorded) -> Spec | None:
    try:
        return check_file(run.spec)[0] if run.spec else None
    except BadUse:
        return None


def _newest_edit(spec: Spec) -> float:
    return max(map(os.path.getmtime, spec.files))


def _graph_note(run: Recorded, found: list[Path], is_edited: bool) -> str:
    if not all(path.spec for path in found):
        cause = "no longer fits this run" if run.spec else "was not found"
        return f"The spec {cause}, so only the steps that ran are drawn."
    if is_edited:
        return "The spec was saved after this run began. Labels, and steps that did not run, are as it has them now."
    return ""


def _add_instructions(found: list[Path], rows: dict[Visit, timeline.Row]) -> None:
    """Events leave them out, so they are known only while the spec is as it was."""
    for path in found:
        for name, step in path.spec.steps.items() if path.spec else ():
            if not isinstance(step, Agent):
                continue
            for visit in path.visits[name]:
                rows[visit].instructions = (
                    step.instructions.text if step.instructions else ""
                )
                rows[visit].sees_upstream = not step.prompt and bool(visit.after)


def _add_upstream(found: list[Path], rows: dict[Visit, timeline.Row]) -> None:
    """A manager or a research role is sent something other than the steps before it."""
    notes = answers_sent(rows)
    for path in found:
        if path.spec and isinstance(path.spec.flow, Graph | Handoff):
            for visit in chain.from_iterable(path.visits.values()):
                if visit in notes:
                    rows[visit].activities.insert(0, notes[visit])


def _culprit(run: Recorded, rows: dict[Visit, timeline.Row]) -> timeline.Row | None:
    """The innermost step whose failure the run's error tells of."""
    error = run.info.error or ""
    failed = [row for row in rows.values() if row.state == "failed"]
    told = [row for row in failed if error.endswith(row.visit.error)]
    return max(reversed(told), key=lambda row: row.depth, default=None)


def _asset(name: str) -> dict[str, str]:
    """Our own style or script, with the hash by which the page's policy allows it."""
    text = files("flowc_templates").joinpath(name).read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": Markup(text), "hash": f"sha256-{digest}"}

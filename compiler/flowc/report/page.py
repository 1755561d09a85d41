"""Puts the page together. All text reaches it through Jinja's escaping."""

from __future__ import annotations

import os
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

from markupsafe import Markup

from flowc.diagnostics import counted
from flowc.ir.spec import Spec
from flowc.project.loading import BadUse, check_file
from flowc.project.pages import asset, html_environment
from flowc.project.recorded import Recorded
from flowc.project.visits import Visit
from flowc.report import commands, timeline, totals
from flowc.report.activities import shown, spent
from flowc.report.drawing import draw
from flowc.report.files import shown_files
from flowc.report.paths import Path, paths
from flowc.report.requests import Requests
from flowc.report.routes import conditions, in_words
from flowc_runtime.cli.streams import harmless
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import format_cost

MARK = "<!doctype html>\n<!-- Written by flowc report. -->"


def page(run: Recorded) -> str:
    info = run.info
    spec = _spec(run)
    requests = Requests(run.records)
    rows = timeline.rows_of(run, requests)
    found = paths(run.trace, spec, run.has_result)
    is_edited = bool(spec and _is_edited(spec, run))
    defaults = _defaults(run, None if is_edited else spec)
    if not is_edited:
        _add_conditions(found, rows, info.inputs | defaults)
    seconds = timeline.length(run)
    environment = html_environment()
    environment.filters |= {
        "shown": shown,
        "counted": counted,
        "spent": spent,
        "cost": format_cost,
        "duration": timeline.duration,
        "grouped": "{:,}".format,
        "in_words": in_words,
        "px": "{:.1f}".format,
    }
    html = environment.get_template("report.html.jinja").render(
        mark=Markup(MARK),
        info=info,
        started=datetime.fromtimestamp(info.started, UTC).astimezone(),
        seconds=seconds,
        axis=timeline.axis(seconds),
        ticks=timeline.TICKS,
        at_once=timeline.most_at_once(rows.values()),
        rows=rows,
        top=run.trace.top,
        has_costs=any(row.usage.cost_usd for row in rows.values()),
        agents=totals.by_agent(rows.values(), info.usage),
        rounds=totals.by_round(rows.values()),
        deltas=requests.for_script(),
        inputs=info.inputs | {f"{name} (default)": v for name, v in defaults.items()},
        files=shown_files(run),
        command=commands.to_go_on(run),
        choices=partial(commands.for_each_choice, run),
        culprit=_culprit(run, rows),
        warnings=list(dict.fromkeys([*info.warnings, *_messages(run, "warning")])),
        notices=_messages(run, "notice"),
        drawings=[draw(path, rows) for path in found],
        graph_note=_graph_note(run, found, is_edited),
        style=asset("report.css"),
        script=asset("report.js"),
    )
    # The page may be printed to a terminal, which must find no commands in it.
    return harmless(html)


def _messages(run: Recorded, kind: str) -> list[str]:
    return [e.data["message"] for e in run.trace.events if e.data["type"] == kind]


def _spec(run: Recorded) -> Spec | None:
    try:
        return check_file(run.spec)[0] if run.spec else None
    except BadUse:
        return None


def _is_edited(spec: Spec, run: Recorded) -> bool:
    if run.info.digest:
        return spec.digest != run.info.digest
    return max(map(os.path.getmtime, spec.files)) > run.info.started


def _defaults(run: Recorded, spec: Spec | None) -> dict[str, Any]:
    """0.1 recorded neither these nor a digest."""
    if run.info.digest or not spec:
        return run.info.defaults
    fields = spec.inputs.fields.items()
    return {name: one.default for name, one in fields if name not in run.info.inputs}


def _graph_note(run: Recorded, found: list[Path], is_edited: bool) -> str:
    if not all(path.spec for path in found):
        cause = "no longer fits this run" if run.spec else "was not found"
        return f"The spec {cause}, so only the steps that ran are drawn."
    if is_edited:
        return "The spec was saved after this run began. Labels, and steps that did not run, are as it has them now."
    return ""


def _add_conditions(
    found: list[Path], rows: dict[Visit, timeline.Row], inputs: dict[str, Any]
) -> None:
    for path in found:
        by_run: dict[object, list[Visit]] = defaultdict(list)
        for visit in chain.from_iterable(path.visits.values()):
            # Each item and each attempt of a sub-workflow is a run of its own.
            by_run[StepKey.parse(visit.place).visits[:-1]].append(visit)
        given = {} if path.scope else {"inputs": inputs}
        for visits in by_run.values():
            for visit, tried in (
                conditions(visits, path.spec, given) if path.spec else ()
            ):
                rows[visit].conditions = tried


def _culprit(run: Recorded, rows: dict[Visit, timeline.Row]) -> timeline.Row | None:
    """The innermost step whose failure the run's error tells of."""
    error = run.info.error or ""
    failed = [row for row in rows.values() if row.state == "failed"]
    told = [row for row in failed if error.endswith(row.visit.error)]
    return max(reversed(told), key=lambda row: row.depth, default=None)

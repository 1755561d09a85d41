"""`flowc runs`"""

from __future__ import annotations

import asyncio
import json
import re
import time
from functools import partial
from pathlib import Path
from typing import TextIO

import click

from flowc.diagnostics import counted
from flowc.project.loading import BadUse
from flowc.project.tables import UNITS, age, table
from flowc_runtime.cli.flags import store_option, temporal_option
from flowc_runtime.cli.follow import usage_json
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import (
    console_session,
    load_env,
    one_line,
    print_result,
    say,
)
from flowc_runtime.definitions.files import FileContents, files_in
from flowc_runtime.definitions.usage import format_cost
from flowc_runtime.durable.info import STATUSES, RunStatus
from flowc_runtime.durable.store import RunInfo, Store
from flowc_runtime.durable.store.exporting import export

_MOST_ON_TEMPORAL = 50


def _seconds(context: object, option: object, value: str | None) -> int | None:
    if value is None:
        return None
    if not (age := re.fullmatch(r"([0-9]{1,9})([dhms])", value)):
        raise click.BadParameter("write an age such as 30d, 12h or 45m")
    return int(age[1]) * UNITS[age[2]]


@click.command("runs")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
@click.option("--delete", multiple=True, metavar="ID", help="Delete this run.")
@click.option(
    "--delete-older-than",
    "seconds",
    metavar="AGE",
    callback=_seconds,
    help="Delete runs untouched for this long, such as 30d, unless running or waiting.",
)
@click.option(
    "--save-files",
    "saved",
    metavar="ID",
    help="Save the files in this run's result to run-ID-files/.",
)
@click.option(
    "--status", type=click.Choice(STATUSES), help="Only runs with this status."
)
@click.option("--workflow", metavar="NAME", help="Only runs of this workflow.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List only the newest N ({_MOST_ON_TEMPORAL} on Temporal).",
)
@store_option
@temporal_option("List the runs on Temporal.")
def command(
    as_json: bool,
    delete: tuple[str, ...],
    seconds: int | None,
    saved: str | None,
    status: RunStatus | None,
    workflow: str | None,
    limit: int | None,
    store: str | None,
    temporal: str | None,
) -> None:
    """List the runs recorded in this folder, or delete some."""
    deletes = bool(delete) or seconds is not None
    if temporal is not None and (deletes or saved is not None):
        raise click.UsageError("with --temporal, runs can only be listed")
    with console_session(env=False) as stdout:
        if temporal is not None:
            _list(_on_temporal(temporal, limit, status, workflow), as_json, stdout)
            return
        opened = open_store(store)
        runs = partial(opened.runs, status=status, workflow=workflow)
        if saved is not None:
            _save_files(opened, saved, stdout)
        if not deletes:
            if saved is None:
                _list(runs()[:limit], as_json, stdout)
            return
        doomed = list(delete)
        if seconds is not None:
            old = (run for run in runs() if time.time() - run.updated >= seconds)
            doomed += [
                run.id for run in old if run.status not in ("running", "waiting")
            ]
        for run_id in dict.fromkeys(doomed):
            opened.delete(run_id)
            say(f"Deleted run {run_id}.")
        if not doomed:
            say("No run is that old.")


def _save_files(store: Store, run_id: str, stdout: TextIO) -> None:
    with FileContents(store.files(run_id)).in_use():
        files = dict.fromkeys(files_in(store.info(run_id).output))
    if not files:
        raise BadUse(f"run {run_id} has no result that holds a file.")
    folder = Path(f"run-{run_id}-files")
    try:
        paths = [str(export(file, folder)) for file in files]
    except OSError as error:
        raise BadUse(f"cannot write in {folder}: {error.strerror}.") from None
    print_result(stdout, "\n".join(paths))


def _on_temporal(
    address: str, limit: int | None, status: str | None, workflow: str | None
) -> list[RunInfo]:
    load_env()
    from flowc_runtime.temporal.reading import newest

    runs = asyncio.run(newest(address, limit or _MOST_ON_TEMPORAL, status, workflow))
    if limit is None and len(runs) == _MOST_ON_TEMPORAL:
        say(f"These are the newest {len(runs)} runs. --limit N lists more.")
    return runs


def _list(runs: list[RunInfo], as_json: bool, stdout: TextIO) -> None:
    if as_json:
        print_result(stdout, json.dumps([_summary(run) for run in runs]))
    elif not runs:
        say("No runs were found.")
    else:
        rows = [
            ("ID", "WORKFLOW", "STATUS", "AGE", "CALLS", "TOKENS", "COST", ""),
            *map(_row, runs),
        ]
        print_result(stdout, table(rows))


def _row(run: RunInfo) -> tuple[str, ...]:
    cost = run.usage.cost_usd
    note = run.error or _warnings(run)
    if run.status == "waiting":
        note = f"for {', '.join(question.id for question in run.questions)}"
    if run.summary:
        note = run.summary
    return (
        one_line(run.id),
        one_line(run.workflow, 30),
        run.status,
        age(run.started),
        str(run.usage.model_calls),
        f"{run.usage.total_tokens:,}",
        "" if cost is None else format_cost(cost),
        one_line(note, 50),
    )


def _warnings(run: RunInfo) -> str:
    if not run.warnings:
        return ""
    return f"{counted(len(run.warnings), 'warning')}: {run.warnings[0]}"


def _summary(run: RunInfo) -> dict[str, object]:
    questions = [
        {"id": q.id, "text": q.text, "choices": q.choices} for q in run.questions
    ]
    return {
        "runId": run.id,
        "workflow": run.workflow,
        "status": run.status,
        "chat": run.chat or None,
        "started": run.started,
        "updated": run.updated,
        "usage": usage_json(run.usage),
        "warnings": run.warnings,
        "error": run.error,
        "questions": questions,
    }

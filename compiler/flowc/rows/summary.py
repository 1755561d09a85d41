"""What a command says of itself: its line in `flowc runs`, and how it read the data."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from flowc.diagnostics import counted, listed
from flowc.rows.data_files import DataFile
from flowc.rows.inputs import InputColumns
from flowc.rows.running import Job
from flowc.rows.spending import Spending
from flowc_runtime.cli.streams import say
from flowc_runtime.durable.info import RunInfo, RunStatus
from flowc_runtime.durable.store.batch import BatchFile


def say_how_it_was_read(data: DataFile, columns: InputColumns) -> None:
    """Whatever was left out, since the user may not have meant it."""
    if data.skipped:
        above = counted(data.skipped, "line")
        say(f"{data.path} has its header on line {data.header_line}; skipped {above}.")
    if columns.defaulted:
        say(f"No column fills {listed(columns.defaulted)}, so the default is used.")


class Listing:
    def __init__(self, info: RunInfo) -> None:
        self.info = info

    def end(self, counts: Mapping[str, int], note: str) -> None:
        """`counts` are the rows by their status."""
        ended = {status for status, number in counts.items() if number}
        status: RunStatus = "incomplete"
        if "waiting" in ended:  # `--delete-older-than` spares it.
            status = "waiting"
        elif ended == {"completed"}:
            status = "completed"
        elif ended == {"failed"}:
            status = "failed"
        self.info = replace(self.info, status=status, summary=note)


@contextmanager
def listed_in_store(file: BatchFile, job: Job, spending: Spending) -> Iterator[Listing]:
    """Its usage is that of all the times that the command was run."""
    now = time.time()
    before = file.summary() or RunInfo(id=file.id, origin=job.origin, started=now)
    info = replace(
        before,
        workflow=job.workflow.name,
        status="running",
        summary="",
        updated=now,
        attempts=before.attempts + 1,
    )
    file.summarise(info)
    listing = Listing(replace(info, status="cancelled"))
    try:
        yield listing
    finally:
        usage = before.usage + spending.paid
        file.summarise(replace(listing.info, usage=usage, updated=time.time()))

"""How the store reaches a batch, and one of its rows by an id."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store.batch import BatchFile, BatchRun
from flowc_runtime.durable.store.errors import RunBusy, RunNotFound, StoreError
from flowc_runtime.durable.store.locks import is_locked, lock


@contextmanager
def locked_batch(folder: Path, *, create: bool = False) -> Iterator[BatchFile]:
    try:
        held = lock(folder)
    except RunBusy:
        raise RunBusy(
            f"{folder.name} is in use by another flowc; let that end, or stop it"
        ) from None
    with closing(held), closing(BatchFile(folder, create=create)) as file:
        yield file


def find_row(file: BatchFile, run_id: str) -> BatchRun:
    if run_id == file.id and _is_evaluation(file):
        raise StoreError(
            f"{run_id} is an evaluation, and no single run. `flowc eval` goes on with "
            "it, and its page has the ids of its runs"
        )
    if run_id == file.id:
        raise StoreError(
            f"{run_id} is a batch, and no single run. The same `flowc batch` command "
            f"goes on with it, and {run_id}:N names the row on line N of its data"
        )
    if not (run := file.find(run_id)):
        raise RunNotFound(
            f"there is no run {run_id}: {file.id} has no such row, or it has not started"
        )
    return run


def row_to_resume(file: BatchFile, run_id: str) -> BatchRun:
    run = find_row(file, run_id)
    if _is_evaluation(file):
        raise StoreError(
            f"{run_id} is part of an evaluation; `flowc eval` goes on with it"
        )
    if run.id != run_id:
        raise StoreError(
            f"a line may come to hold another row, so resume this one by its id: {run.id}"
        )
    return run


def listed_batch(folder: Path) -> RunInfo:
    running = is_locked(folder)
    with closing(BatchFile(folder)) as file:
        info = file.summary() or RunInfo(id=folder.name)
    is_dead = info.status == "running" and not running
    return replace(info, status="interrupted") if is_dead else info


def _is_evaluation(file: BatchFile) -> bool:
    return file.id.startswith("eval-")

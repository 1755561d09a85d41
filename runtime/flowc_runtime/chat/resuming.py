"""Resuming a run by its id, which may be a turn of a conversation."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from flowc_runtime.api import runs
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.chat.backends import StoreBackend, Workflow
from flowc_runtime.chat.turns import Turns
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store import Store, StoreError
from flowc_runtime.durable.store.chat_folders import ChatFolders
from flowc_runtime.flow.execute import Result


async def resume(
    workflow: Workflow, run_id: str, options: ResumeOptions, origin: Path | None = None
) -> Result[Any]:
    if found := _open_turn(run_id, options):
        backend = StoreBackend(workflow, found[1].chat, found[0], origin)
        return await Turns(workflow, backend, origin).resume(run_id, options)
    return await runs.resume(workflow, run_id, options, origin)


async def describe(
    workflow: Workflow, run_id: str, options: ResumeOptions, origin: Path
) -> str:
    """What `resume` would replay, redo and leave behind."""
    if not (found := _open_turn(run_id, options)):
        with runs.reopened(workflow, run_id, options, origin) as resumption:
            return await resumption.describe()
    store, info = found
    backend = StoreBackend(workflow, info.chat, store, origin)
    with backend.writing() as file:
        past = Turns(workflow, backend, origin).past_for(file, info)
        with runs.reopened(workflow, run_id, options, origin, past) as resumption:
            return await resumption.describe()


def _open_turn(run_id: str, options: ResumeOptions) -> tuple[Store, RunInfo] | None:
    """None if the run needs no conversation: it has none, or only gives its result."""
    if (store := runs.checked_store(options.get("store"))) is None:
        return None
    with suppress(StoreError):  # Opening the run says what is wrong.
        info = store.info(run_id)
        ChatFolders(store).catch_up(info)
        again = options.get("redo") or options.get("rerun")
        if info.chat and (again or info.status != "completed"):
            return store, info
    return None

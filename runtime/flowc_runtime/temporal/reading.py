"""Reading runs from Temporal, which takes no worker."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, replace

from temporalio.client import Client

from flowc_runtime.durable.info import RunInfo, TimedEvent
from flowc_runtime.durable.recorder import restored
from flowc_runtime.durable.records import Record, usage_of
from flowc_runtime.durable.store import RunNotFound
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.temporal import history1, messages
from flowc_runtime.temporal.connecting import connect, explained
from flowc_runtime.temporal.executions import FoundRun, find

_AT_ONCE = 8


@dataclass(frozen=True)
class RemoteRun:
    """As a `Store` gives a run of its own. Secrets are placeholders."""

    found: FoundRun

    @property
    def info(self) -> RunInfo:
        info, history = self.found.info, self.found.history
        if info.status == "running":
            info = replace(info, usage=usage_of(self.records))
        if history is None or info.status not in ("running", "waiting"):
            return info
        if ending := history.closing:  # It was stopped with no worker to record that.
            error = ending.message or None
            return replace(info, status=ending.status, error=error, questions=())
        asked = (r.question for r in self.records if r.question and r.is_waiting)
        return replace(info, questions=info.questions or tuple(asked))

    @property
    def records(self) -> list[Record]:
        return [restored(data, Secrets()) for data in self.found.run.records()]

    @property
    def events(self) -> list[TimedEvent]:
        rows = self.found.run.events.values()
        last = max((row.attempt for row in rows), default=0)
        latest = sorted(
            (r for r in rows if r.attempt == last), key=lambda r: r.position
        )
        return [TimedEvent(r.time, r.elapsed, json.loads(r.event)) for r in latest]


async def read(address: str, run_id: str) -> RemoteRun:
    client = await connect(address)
    with explained():
        return RemoteRun(await find(client, run_id))


async def newest(
    address: str, most: int, status: str | None = None, workflow: str | None = None
) -> list[RunInfo]:
    """Each run's history is read, so it stops once it has `most`."""
    client = await connect(address)
    infos: list[RunInfo] = []
    seen: set[str] = set()
    query = f"WorkflowType IN ('{messages.RUN_WORKFLOW}', '{history1.WORKFLOW_TYPE}')"
    if status in ("running", "waiting"):
        query += " AND ExecutionStatus = 'Running'"
    unread: list[str] = []

    async def read_some() -> None:
        found = await asyncio.gather(*(_info(client, run_id) for run_id in unread))
        infos.extend(info for info in found if info and info.matches(status, workflow))
        unread.clear()

    with explained():
        async for execution in client.list_workflows(query):
            if execution.id not in seen:
                seen.add(execution.id)
                unread.append(execution.id)
            if len(unread) == _AT_ONCE:
                await read_some()
            if len(infos) >= most:
                break
        await read_some()
    return sorted(infos, key=lambda info: info.started, reverse=True)[:most]


async def _info(client: Client, run_id: str) -> RunInfo | None:
    with suppress(RunNotFound):  # The list lags behind deletions.
        return RemoteRun(await find(client, run_id)).info
    return None

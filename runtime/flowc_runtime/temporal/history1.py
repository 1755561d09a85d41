"""Reads a run that flowc 0.1 kept on Temporal: history 1.

Each call was an activity, named by a ticket: the hash of its request. Answers and
time-outs were memos. A resumed run was a new execution, whose input said for each ticket
which earlier execution held its outcome.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.definitions.usage import Usage
from flowc_runtime.durable import format1
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Outcome
from flowc_runtime.durable.replay import OWN_EVENTS
from flowc_runtime.durable.storage import Json
from flowc_runtime.temporal.messages import Answer, unpack
from flowc_runtime.temporal.stored_run import StoredRun

WORKFLOW_TYPE = "flowc"
_SETTLED = "settled "


class _Execution:
    def __init__(self, events: list[HistoryEvent]) -> None:
        started = events[0].workflow_execution_started_event_attributes
        self.began = events[0].event_time.ToNanoseconds()
        self.start = _json(started.input.payloads[0])
        self.entries: list[format1.Entry] = []
        """As they ended, and then the calls that never did."""
        self.ending: Json = {}
        self.unheard: list[Answer] = []
        """The answers that were signalled after the last worker had left."""
        self._open: dict[int, Json] = {}
        for event in events:
            self._read(event)
        sent = (call for call in self._open.values() if not call["source"])
        self.entries += ((call["key"], call["ticket"], None) for call in sent)

    def _read(self, event: HistoryEvent) -> None:
        kind = event.WhichOneof("attributes") or ""
        about: Any = getattr(event, kind, event)
        match kind.removesuffix("_event_attributes"):
            case "activity_task_scheduled":
                self._open[event.event_id] = _json(about.input.payloads[0])
            case "activity_task_completed":
                outcome = _json(about.result.payloads[0])
                if outcome and "fatal" not in outcome:
                    call = self._open.pop(about.scheduled_event_id)
                    self.entries.append((call["key"], call["ticket"], _own(outcome)))
            case "workflow_properties_modified":
                fields = about.upserted_memo.fields
                self.entries += _settled({k: _json(v) for k, v in fields.items()})
            case "workflow_execution_signaled":
                with suppress(ValueError, IndexError):
                    self.unheard.append(unpack(about.input.payloads[0], Answer))
            case "workflow_execution_completed":
                self.ending = _json(about.result.payloads[0])
            case "workflow_execution_failed":
                for payload in about.failure.application_failure_info.details.payloads:
                    self.ending = _json(payload)
            case "workflow_task_completed":
                self.unheard = []


async def read(
    client: Client, found: WorkflowExecutionDescription
) -> tuple[StoredRun, int]:
    """Also gives the number of calls whose execution Temporal no longer has."""
    executions = await _executions(client, found)
    latest = executions[-1]
    memo = {name: _json(data) for name, data in found.raw_info.memo.fields.items()}
    settled = list(_settled(memo))
    kept = {*latest.start["records"], *(t for _, t, _ in (*latest.entries, *settled))}
    entries: dict[str, format1.Entry] = {}
    seen = set[str]()
    for key, ticket, outcome in (e for each in executions for e in each.entries):
        seen.add(ticket)
        # What was recalled keeps the place in the order at which it first ended.
        if ticket in kept and entries.get(key) != (key, ticket, outcome):
            entries.pop(key, None)
            entries[key] = key, ticket, outcome
    entries |= {entry[0]: entry for entry in settled if entry[1] not in seen}
    for key in latest.ending.get("blamed", ()):
        entries.pop(key, None)
        if key.endswith(":turn1"):  # It may have failed for the tools it was offered.
            entries.pop(f"{key.removesuffix('turn1')}tools", None)
    shown = memo.get("questions", {})
    names = ("id", "name", "text", "choices", "key", "fingerprint")
    asked = (dict(zip(names, question)) for question in shown.get("questions", ()))
    waiting = [question for question in asked if question["key"] not in entries]
    status = latest.ending.get("status", "waiting" if waiting else "cancelled")
    info = RunInfo(
        id=found.id,
        status=status,
        workflow=found.task_queue.removeprefix("flowc-").rpartition("-")[0],
        origin=memo.get("origin", ""),
        inputs=latest.start["inputs"],
        task=latest.start["task"],
        model=latest.start["model"],
        started=executions[0].began / 1e9,
        attempts=len(executions),
        usage=Usage.from_json(latest.ending.get("usage", {})),
        output=latest.ending.get("output"),
        numbered=shown.get("numbered", {}),
    )
    run = StoredRun()
    waiting = [] if status in ("completed", "incomplete") else waiting
    records = format1.records("0.1 Temporal", entries.values(), waiting)
    run.write(info.as_json(), records, ())
    for answer in latest.unheard:
        run.hear(answer)
    return run, len(latest.start["records"].keys() - seen)


async def _executions(
    client: Client, found: WorkflowExecutionDescription
) -> list[_Execution]:
    """Oldest first. One that finished no call is named by no later one, only listed."""
    quoted = found.id.replace("\\", "\\\\").replace("'", "\\'")
    query = f"WorkflowId = '{quoted}' AND WorkflowType = '{WORKFLOW_TYPE}'"
    due = {found.run_id} | {each.run_id async for each in client.list_workflows(query)}
    asked, executions = {""}, []
    while due := due - asked:
        asked.add(execution := due.pop())
        try:
            handle = client.get_workflow_handle(found.id, run_id=execution)
            executions.append(_Execution(list((await handle.fetch_history()).events)))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        else:
            due.update(executions[-1].start["records"].values())
    return sorted(executions, key=lambda execution: execution.began)


def _settled(memo: Json) -> Iterator[format1.Entry]:
    for name, data in memo.items():
        if name.startswith(_SETTLED):
            ticket, value = data
            yield name.removeprefix(_SETTLED), ticket, {"value": value}


def _own(outcome: Outcome) -> Outcome:
    """Without the events that flowc itself had made during the call."""
    events = [e for e in outcome.pop("events", ()) if e["type"] in OWN_EVENTS]
    return outcome | {"events": events} if events else outcome


def _json(payload: Payload) -> Any:
    return unpack(payload, object)

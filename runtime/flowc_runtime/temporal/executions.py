"""Finding a run on Temporal, in whichever of its executions holds it."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.core.errors import SetupError
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store import RunNotFound
from flowc_runtime.temporal import history1, messages
from flowc_runtime.temporal.history import Handle, History
from flowc_runtime.temporal.stored_run import StoredRun

_LOOK_SECONDS = 0.2
_QUIET_LOOKS = 10


@dataclass(frozen=True)
class FoundRun:
    execution: Handle
    queue: str
    run: StoredRun
    history: History | None
    """None for a run of flowc 0.1."""
    lost_calls: int = 0
    """The calls of such a run that were in an execution which Temporal has deleted."""

    @property
    def info(self) -> RunInfo:
        return replace(RunInfo.from_json(self.run.info()), id=self.execution.id)

    @property
    def origin(self) -> Path:
        """Its spec or module, from the folder in which it was started."""
        return Path(self.info.origin)


async def find(client: Client, run_id: str, execution: str | None = None) -> FoundRun:
    """The default is the run's latest execution."""
    try:
        found = await client.get_workflow_handle(run_id, run_id=execution).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        found = None
    kinds = (messages.RUN_WORKFLOW, history1.WORKFLOW_TYPE)
    if found is None or found.workflow_type not in kinds:
        raise RunNotFound(
            f"there is no run {run_id} in the Temporal namespace {client.namespace}; "
            "`temporal workflow list` shows those that it still keeps"
        )
    handle = client.get_workflow_handle(run_id, run_id=found.run_id)
    if found.workflow_type == history1.WORKFLOW_TYPE:
        run, lost = await history1.read(client, found)
        return FoundRun(handle, found.task_queue, run, None, lost)
    history, length = History(handle), found.history_length
    await history.read_until(lambda: history.length >= length)
    run = history.run
    if not run.info():  # No worker has copied it yet.
        run = (await find(client, run_id, history.source)).run
    return FoundRun(handle, found.task_queue, run, history)


def overtaken(run_id: str) -> SetupError:
    return SetupError(
        f"run {run_id} was resumed from elsewhere meanwhile, so this did nothing; "
        "resume it without options to see how it stands"
    )


def under_way(found: WorkflowExecutionDescription) -> list[PendingActivityInfo]:
    """The activities that a worker has, or had until a moment ago."""
    untaken = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
    return [a for a in found.raw_description.pending_activities if a.state != untaken]


async def is_busy(execution: Handle) -> bool:
    """Whether a living worker drives it. It takes up to a heartbeat's time-out to tell."""
    first, quiet = None, 0
    while True:
        found = await execution.describe()
        pending, activities = found.raw_description, under_way(found)
        if found.close_time or quiet == _QUIET_LOOKS:
            return False
        if not (
            pending.pending_activities or pending.HasField("pending_workflow_task")
        ):
            return False
        signs = {
            (a.activity_id, a.last_heartbeat_time.ToNanoseconds()) for a in activities
        }
        if first is not None and signs - first:
            return not all(map(_only_asks, activities))
        first, quiet = signs, 0 if activities else quiet + 1
        await asyncio.sleep(_LOOK_SECONDS)


def _only_asks(activity: PendingActivityInfo) -> bool:
    """Its heartbeat says so while all that it does is wait for a person."""
    return any(detail.data == b"true" for detail in activity.heartbeat_details.payloads)

"""Starting a run on Temporal, and taking one up again. Neither needs a provider."""

from __future__ import annotations

import asyncio
import shlex
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.core.errors import SetupError, no_task
from flowc_runtime.definitions.validation import adapter
from flowc_runtime.definitions.values import json_fields
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.outcomes import to_forget
from flowc_runtime.durable.redo import steps_to_redo
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.live import Setup
from flowc_runtime.temporal import follower, records, wire
from flowc_runtime.temporal.hosting import task_queue
from flowc_runtime.temporal.records import Handle

# The time in which a worker must replay a whole history, or another is given it.
_TASK_TIMEOUT = timedelta(seconds=30)


@dataclass(frozen=True)
class Earlier:
    """The latest execution of a run, as `resume` finds it."""

    execution: Handle
    queue: str
    start: wire.Start
    memo: dict[str, Any]
    ending: wire.Ending | None

    @property
    def origin(self) -> Path:
        return Path(self.memo.get(wire.ORIGIN_MEMO, ""))


async def find(client: Client, run_id: str) -> Earlier:
    try:
        found = await client.get_workflow_handle(run_id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        found = None
    if found is None or found.workflow_type != wire.WORKFLOW_TYPE:
        raise SetupError(
            f"there is no run {run_id} in the Temporal namespace {client.namespace}; "
            "`temporal workflow list` shows those that it still keeps"
        )
    execution = _handle(client, run_id, found.run_id)
    running = found.status == WorkflowExecutionStatus.RUNNING
    return Earlier(
        execution,
        found.task_queue,
        await records.start_of(execution),
        dict(await found.memo()),
        None if running else await follower.ending_of(execution),
    )


class Submitter:
    def __init__(
        self,
        client: Client,
        workflow: WorkflowDefinition[Any, Any],
        origin: Path,
        options: ResumeOptions,
    ) -> None:
        """`origin` is the spec or module, as `resume` will look for it."""
        self._client, self._workflow, self._origin = client, workflow, origin
        self._options, self._queue = options, task_queue(workflow)
        self._secrets = Setup.offline(workflow).secrets

    async def start(self, run_id: str, inputs: dict[str, Any]) -> Result[Any]:
        sheet = self._sheet(wire.Shown())
        start = self._amended(wire.Start(), inputs)
        memo = {wire.ORIGIN_MEMO: self._origin.as_posix()}
        reuse = WorkflowIDReusePolicy.REJECT_DUPLICATE
        return await self._submit(run_id, start, memo, reuse, sheet)

    async def resume(self, earlier: Earlier, inputs: dict[str, Any]) -> Result[Any]:
        """`inputs` are those that change."""
        run_id, options = earlier.execution.id, self._options
        shown = adapter(wire.Shown).validate_python(
            earlier.memo.get(wire.SHOWN_MEMO, {})
        )
        sheet = self._sheet(shown)
        start = self._amended(earlier.start, inputs)
        if earlier.ending is None:
            if inputs or options.get("task") or options.get("model"):
                raise SetupError(
                    f"run {run_id} is still under way, so it cannot be changed; "
                    f"first stop it with `temporal workflow cancel -w {run_id}`"
                )
            if not await self._is_stranded(earlier):
                return await self._follow(earlier.execution, earlier.queue, sheet)
            await earlier.execution.terminate(reason="resumed with an edited workflow")
            earlier = await find(self._client, run_id)
        ending = earlier.ending or wire.Ending("cancelled")
        blamed = to_forget(ending.blamed)
        if not ending.refused:  # Else it only read files, which may have been mended.
            start = await records.carried_over(earlier.execution, start, blamed)
        forgotten = {wire.SETTLED_MEMO + key for key in blamed}
        memo = {k: v for k, v in earlier.memo.items() if k not in forgotten}
        reuse = WorkflowIDReusePolicy.ALLOW_DUPLICATE
        return await self._submit(run_id, start, memo, reuse, sheet)

    def _sheet(self, shown: wire.Shown) -> PresetAnswers:
        answers = self._options.get("answers") or {}
        return PresetAnswers(self._workflow, answers, shown.questions, shown.numbered)

    def _amended(self, start: wire.Start, inputs: dict[str, Any]) -> wire.Start:
        options, hide = self._options, self._secrets.hide
        known = json_fields(self._workflow.inputs)
        task = options.get("task")
        start = wire.Start(
            {k: v for k, v in start.inputs.items() if k in known} | hide(inputs),
            start.task if task is None else hide(task),
            hide(options.get("model")) or start.model,
            options.get("ask") is not None,
            tuple(steps_to_redo(self._workflow, options)),
            start.records,
            start.in_doubt,
        )
        if start.task is None and self._workflow.task is None:
            raise no_task(self._workflow.name)
        if reason := wire.oversize(start, "the run's input"):
            raise SetupError(reason)
        return start

    async def _is_stranded(self, earlier: Earlier) -> bool:
        """Whether the workflow was edited, and only the edited one has workers."""
        if earlier.queue == self._queue:
            return False
        request = DescribeTaskQueueRequest(
            namespace=self._client.namespace,
            task_queue=TaskQueue(name=self._queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        if not (
            await self._client.workflow_service.describe_task_queue(request)
        ).pollers:
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(follower.PATIENCE_SECONDS):
                return await follower.ask_progress(earlier.execution) is None
        return True

    async def _submit(
        self,
        run_id: str,
        start: wire.Start,
        memo: dict[str, Any],
        reuse: WorkflowIDReusePolicy,
        sheet: PresetAnswers,
    ) -> Result[Any]:
        starting = asyncio.create_task(
            self._client.start_workflow(
                wire.WORKFLOW_TYPE,
                start,
                id=run_id,
                task_queue=self._queue,
                id_reuse_policy=reuse,
                task_timeout=_TASK_TIMEOUT,
                memo=memo,
            )
        )
        try:
            started = await asyncio.shield(starting)
        except asyncio.CancelledError:
            # The request may have arrived, and nobody has been told the run's id.
            with suppress(RPCError, WorkflowAlreadyStartedError):
                await follower.stop(await starting)
            raise
        except WorkflowAlreadyStartedError:
            raise SetupError(
                f"there is already a run {run_id} on Temporal. Choose another id, "
                f"or follow it with `flowc resume {run_id} --temporal`"
            ) from None
        execution = _handle(self._client, run_id, started.result_run_id)
        return await self._follow(execution, self._queue, sheet)

    async def _follow(
        self, execution: Handle, queue: str, sheet: PresetAnswers
    ) -> Result[Any]:
        address = self._client.service_client.config.target_host
        spec = "SPEC" if self._origin.suffix == ".py" else str(self._origin)
        command = shlex.join(["flowc", "worker", spec, "--temporal", address])
        if_silent = (
            f"No worker is answering for the task queue {queue}, so the run waits. "
            f"It needs one with the workflow as it was when the run began: {command}"
        )
        following = follower.Follower(
            execution, sheet, self._secrets, self._options, if_silent
        )
        return await following.follow(self._workflow.name)


def _handle(client: Client, run_id: str, execution: str | None) -> Handle:
    return client.get_workflow_handle(run_id, run_id=execution, result_type=wire.Ending)

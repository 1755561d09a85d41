"""Starting a run on Temporal, and taking one up again. Neither needs a provider."""

from __future__ import annotations

import asyncio
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from flowc_runtime.api.limits import limits_set
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.api.past import as_turn, closed_turn
from flowc_runtime.api.resumption import Resumption
from flowc_runtime.core.errors import SetupError, no_task
from flowc_runtime.core.past import Past
from flowc_runtime.definitions.files import FileContents, with_references
from flowc_runtime.definitions.values import plain
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.questions import preset_answers
from flowc_runtime.durable.recorder import hidden_info, restored
from flowc_runtime.durable.storage import Json
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.live import Setup
from flowc_runtime.temporal import follower, left_turns, messages, uploads, workflows
from flowc_runtime.temporal.connecting import retrying, task_queue, unless_closed
from flowc_runtime.temporal.executions import FoundRun, overtaken
from flowc_runtime.temporal.history import Handle, History
from flowc_runtime.temporal.messages import Request, Start, Verdict

_SENT_OPTIONS = ("inputs", "task", "model", "answers", "redo", "rerun", "allow_changes")


class Submitter:
    def __init__(
        self,
        client: Client,
        workflow: WorkflowDefinition[Any, Any],
        origin: Path,
        options: ResumeOptions,
    ) -> None:
        """`origin` is the spec or module, as `flowc resume` will look for it."""
        self._client, self._workflow, self._origin = client, workflow, origin
        self._options, self._queue = options, task_queue(workflow)
        self._secrets = Setup.offline(workflow).secrets
        given: Json = dict(options)
        self._files = FileContents()
        with self._files.in_use():
            self._sent = {
                name: with_references(plain(given[name]))
                for name in _SENT_OPTIONS
                if given.get(name) or given.get(name) == ""
            }
        if limits := limits_set(options.get("limits")):
            self._sent["limits"] = limits

    async def start(
        self, run_id: str, inputs: Json, past: Past | None = None
    ) -> Result[Any]:
        if self._options.get("task") is None and self._workflow.task is None:
            raise no_task(self._workflow.name)
        PresetAnswers(self._workflow, self._options.get("answers") or {})
        with self._files.in_use():
            inputs = with_references(plain(inputs))
            if past:  # Its `vars` may hold files that no payload could.
                past = replace(past, values=with_references(dict(past.values)))
        info = RunInfo(
            id=run_id,
            workflow=self._workflow.name,
            origin=self._origin.as_posix(),
            inputs=inputs,
            task=self._sent.pop("task", None),
            model=self._sent.pop("model", None),
            limits=self._sent.pop("limits", {}),
            started=time.time(),
        )
        if past:
            info = as_turn(info, past, self._secrets, copy=True)
        request = await self._request(info)
        start = Start(request, hidden_info(info, self._secrets).as_json())
        try:
            execution = await self._submit(
                messages.RUN_WORKFLOW,
                run_id,
                [RawValue(messages.pack(start))],
                WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )
        except WorkflowAlreadyStartedError:
            raise SetupError(
                f"there is already a run {run_id} on Temporal. Choose another id, "
                f"or follow it with `flowc resume {run_id} --temporal`"
            ) from None
        return await self._follower(History(execution)).follow(request, is_new=True)

    async def resume(self, found: FoundRun) -> Result[Any]:
        history, info = found.history, found.info
        if (resumption := self._if_finished(found)) is not None:
            return await resumption.run()
        if info.chat and (info.added or await left_turns.is_marked(self._client, info)):
            raise closed_turn(info, bool(info.added))
        request = await self._request(info)
        if history and found.queue == self._queue:
            if history.ending and history.ending.status == "waiting":
                return await self._follower(history).resume(request)
            if not history.ending and not self._sent.keys() - {"answers"}:
                return await self._follower(history).join(self._preset(found))
        verdict = await self._verdict(found, request)
        execution = self._client.get_workflow_handle(info.id, run_id=verdict.text)
        return await self._follower(History(execution)).follow(request)

    async def describe(self, found: FoundRun) -> str:
        """What `resume` would replay, redo and leave behind."""
        if (resumption := self._if_finished(found)) is not None:
            return await resumption.describe()
        request = await self._request(found.info)
        return (await self._verdict(found, request, True)).text

    def _if_finished(self, found: FoundRun) -> Resumption[Any, Any] | None:
        """A completed run only has its result printed, which needs no worker."""
        resumption = Resumption(self._workflow, found.run, found.info, self._options)
        return resumption if resumption.is_finished else None

    async def _request(self, info: RunInfo) -> Request:
        can_ask = self._options.get("ask") is not None
        request = Request.of(self._sent, self._secrets, info.attempts, can_ask)
        if not self._files.by_hash:
            return request
        name = f"{info.id}/files-{request.id}"
        await uploads.upload(self._client, name, self._files.by_hash)
        return replace(request, upload=name)

    def _preset(self, found: FoundRun) -> PresetAnswers:
        found.run.record_answers(self._secrets)
        records = Records(restored(data, self._secrets) for data in found.run.records())
        return preset_answers(self._workflow, self._sent.get("answers", {}), records)

    async def _verdict(
        self, found: FoundRun, request: Request, dry_run: bool = False
    ) -> Verdict:
        """That of a worker for the spec as it is now, which then moves the run."""
        run_id, source = found.execution.id, found.execution.run_id or ""
        start = RawValue(messages.pack(Start(request, None, source, dry_run)))
        name = f"{run_id}/dry-run-{request.id}" if dry_run else f"{run_id}/resume"
        resuming = await self._take_turn(name, [run_id, start])
        listener = self._options.get("on_event") or (lambda event: None)
        watching = asyncio.create_task(
            follower.watch_for_workers(resuming, listener, self._if_silent)
        )
        try:
            verdict: Verdict = await retrying(resuming.result)
        except WorkflowFailureError:
            raise overtaken(run_id) from None
        except asyncio.CancelledError:
            with suppress(RPCError):
                await self._withdraw(resuming, run_id)
            raise
        finally:
            watching.cancel()
        if verdict.outcome == "refused":
            raise verdict.failure.error() if verdict.failure else overtaken(run_id)
        return verdict

    async def _take_turn(self, name: str, arguments: list[Any]) -> Handle:
        """Another resume is waited for, unless it seems to have no worker."""
        while True:
            with suppress(WorkflowAlreadyStartedError):
                reuse = WorkflowIDReusePolicy.ALLOW_DUPLICATE
                return await self._submit(
                    messages.RESUME_WORKFLOW, name, arguments, reuse
                )
            other = await self._client.get_workflow_handle(name).describe()
            handle = self._client.get_workflow_handle(name, run_id=other.run_id)
            try:
                with suppress(WorkflowFailureError):
                    await asyncio.wait_for(handle.result(), follower.PATIENCE_SECONDS)
            except TimeoutError:
                with unless_closed():
                    await handle.terminate(reason="a later resume took its place")

    async def _withdraw(self, resuming: Handle, run_id: str) -> None:
        with unless_closed():
            await resuming.terminate(reason="cancelled")
        latest = await self._client.get_workflow_handle(run_id).describe()
        if latest.parent_run_id == resuming.run_id:
            await follower.stop(
                self._client.get_workflow_handle(run_id, run_id=latest.run_id)
            )

    async def _submit(
        self, kind: str, name: str, arguments: list[Any], reuse: WorkflowIDReusePolicy
    ) -> Handle:
        starting = asyncio.create_task(
            self._client.start_workflow(
                kind,
                args=arguments,
                id=name,
                task_queue=self._queue,
                id_reuse_policy=reuse,
                task_timeout=workflows.TASK_TIMEOUT,
            )
        )
        try:
            started = await asyncio.shield(starting)
        except asyncio.CancelledError:
            # The request may have arrived, and nobody has been told the run's id.
            with suppress(RPCError, WorkflowAlreadyStartedError):
                await follower.stop(await starting)
            raise
        return self._client.get_workflow_handle(
            name, run_id=started.result_run_id, result_type=Verdict
        )

    def _follower(self, history: History) -> follower.Follower:
        name, options = self._workflow.name, self._options
        return follower.Follower(history, name, self._secrets, options, self._if_silent)

    @property
    def _if_silent(self) -> str:
        address = self._client.service_client.config.target_host
        spec = "SPEC" if self._origin.suffix == ".py" else str(self._origin)
        command = shlex.join(["flowc", "worker", spec, "--temporal", address])
        return (
            f"No worker is answering for the task queue {self._queue}, so the run "
            f"waits. It needs one with the spec as it is here: {command}"
        )

"""The two Temporal workflows. They hold no flow code, and read none of a run's data.

Workers of every later version replay their histories, so what they do must not change.
"""

from __future__ import annotations

import asyncio
from collections import deque
from datetime import timedelta
from itertools import count
from typing import Any, ClassVar

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    WorkflowAlreadyStartedError,
)

from flowc_runtime.temporal import messages
from flowc_runtime.temporal.messages import Drive, Ending, Part, Verdict

TASK_TIMEOUT = timedelta(seconds=30)
"""The time in which a worker must replay a whole history, or another is given it."""


@workflow.defn(name=messages.RUN_WORKFLOW, sandboxed=False)
class RunWorkflow:
    """Has the run driven until it ends, and again whenever it gets an answer."""

    heartbeat_timeout: ClassVar[timedelta] = timedelta(seconds=15)
    """Set by the worker, since Temporal makes these objects itself."""

    def __init__(self) -> None:
        self._requests, self._request_numbers = deque([0]), count(1)
        self._is_answered = False
        self._writer = (0, 0)
        self._is_driven, self._is_cancelled = False, False
        self._questions: dict[str, Any] = {}

    @workflow.run
    async def run(self, start: RawValue) -> Ending:
        while True:
            request = self._requests.popleft() if self._requests else None
            ending = await self._drive(Drive(self._writer[0] + 1, request))
            if ending.status == "failed":
                raise ApplicationError(ending.message, non_retryable=True)
            if ending.status != "waiting":
                return ending
            if self._is_cancelled:
                raise asyncio.CancelledError
            await workflow.wait_condition(
                lambda: self._is_answered or bool(self._requests)
            )

    @workflow.update(name=messages.APPEND)
    def append(self, part: Part, data: RawValue) -> bool:
        """The history keeps the data. Gives whether the run is being cancelled."""
        self._writer = (part.drive, part.attempt)
        self.append_unchecked(part, data)
        return self._is_cancelled

    @append.validator
    def check_writer(self, part: Part, data: RawValue) -> None:
        if (part.drive, part.attempt) < self._writer:
            raise ApplicationError("another worker has taken the run over")

    @workflow.signal(name=messages.APPEND)
    def append_unchecked(self, part: Part, data: RawValue) -> None:
        """A signal cannot be refused, so readers pass over those of earlier attempts."""
        if (part.drive, part.attempt) == self._writer:
            merged = self._questions | part.questions
            self._questions = {key: asked for key, asked in merged.items() if asked}

    @workflow.signal(name=messages.RESUME_SIGNAL)
    def resume(self, *request: RawValue) -> None:
        self._requests.append(next(self._request_numbers))

    @workflow.signal(name=messages.ANSWER_SIGNAL)
    def answer(self, *answer: RawValue) -> None:
        self._is_answered = True

    @workflow.query(name=messages.PROGRESS_QUERY)
    def progress(self, *ignored: RawValue) -> dict[str, Any]:
        questions = list(self._questions.values())
        return {"questions": questions, "at_rest": not self._is_driven}

    async def _drive(self, drive: Drive) -> Ending:
        self._writer, self._is_answered = (drive.number, 0), False
        driving = workflow.start_activity(
            messages.DRIVE_ACTIVITY,
            drive,
            result_type=Ending,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            **_until_done(),
        )
        self._is_driven = True
        try:
            ending: Ending = await asyncio.shield(driving)
        except asyncio.CancelledError:
            self._is_cancelled = True
            driving.cancel()
            try:
                ending = await driving
            except ActivityError:
                raise asyncio.CancelledError from None
        self._is_driven = False
        return ending


@workflow.defn(name=messages.RESUME_WORKFLOW, sandboxed=False)
class ResumeWorkflow:
    """Starts a run's next execution on this task queue, if a worker here accepts it.

    Its id is the run's with a suffix, so only one at a time can do so.
    """

    @workflow.run
    async def run(self, run_id: str, start: RawValue) -> Verdict:
        verdict: Verdict = await workflow.execute_activity(
            messages.CHECK_ACTIVITY,
            args=[run_id, start],
            result_type=Verdict,
            **_until_done(),
        )
        if verdict.outcome != "accepted":
            return verdict
        try:
            started = await workflow.start_child_workflow(
                messages.RUN_WORKFLOW,
                start,
                id=run_id,
                task_timeout=workflow.info().task_timeout,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        except WorkflowAlreadyStartedError:
            return Verdict("refused")
        return Verdict("accepted", text=started.first_execution_run_id or "")


def _until_done() -> dict[str, Any]:
    """An activity's own failure is its result, so only a lost worker means a retry."""
    return {
        "start_to_close_timeout": timedelta(days=365),
        "heartbeat_timeout": RunWorkflow.heartbeat_timeout,
        "retry_policy": RetryPolicy(backoff_coefficient=1),
    }

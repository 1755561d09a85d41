"""A process that takes its share of some workflows' runs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import (
    PollerBehaviorAutoscaling,
    UnsandboxedWorkflowRunner,
    Worker,
)

from flowc_runtime.core.errors import RunFailed
from flowc_runtime.durable.live_replay import GRACE_SECONDS
from flowc_runtime.live import Connections, Setup
from flowc_runtime.live.warm_up import warm_up
from flowc_runtime.temporal.activities import Activities
from flowc_runtime.temporal.attempt import Shared
from flowc_runtime.temporal.connecting import task_queue
from flowc_runtime.temporal.workflows import ResumeWorkflow, RunWorkflow

_RUNS_CACHED = 500
_RUNS_WITHOUT_A_CALL = 20
_POLLS = PollerBehaviorAutoscaling(minimum=2, initial=2)
"""A backlog needs many, and each that a frozen worker has open holds up a run."""


async def work(
    client: Client,
    setups: Sequence[Setup],
    stop: asyncio.Event,
    *,
    max_calls: int = 100,
    heartbeat_seconds: float = 15,
) -> None:
    """Works until `stop` is set, and then lets the calls under way finish."""
    warm_up(setups)
    RunWorkflow.heartbeat_timeout = silence = timedelta(seconds=heartbeat_seconds)
    async with Connections() as connections:
        drivers, supervisors = [], []
        for queue, setup in {task_queue(s.workflow): s for s in setups}.items():
            slots = asyncio.Semaphore(max_calls)
            activities = Activities(Shared(client, setup, connections, slots, stop))
            drivers.append(_driver(client, queue, activities, max_calls, silence))
            supervisors.append(_supervisor(client, queue, silence))
        running = [asyncio.create_task(w.run()) for w in (*drivers, *supervisors)]
        stopping = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([stopping, *running], return_when="FIRST_COMPLETED")
        finally:
            stop.set()
            # The workflows go last, since the runs that are winding up write to them.
            for workers in (drivers, supervisors):
                await asyncio.gather(*(worker.shutdown() for worker in workers))
            ends = await asyncio.gather(*running, return_exceptions=True)
    for error in filter(None, ends):
        raise RunFailed(f"the worker stopped: {error.__cause__ or error}")


def _driver(
    client: Client, queue: str, own: Activities, max_calls: int, silence: timedelta
) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        activities=[own.drive, own.check],
        # Runs that would only wait for a call's turn are left to other workers.
        max_concurrent_activities=max_calls + _RUNS_WITHOUT_A_CALL,
        activity_task_poller_behavior=_POLLS,
        # A run hears that it is cancelled in reply to a heartbeat.
        max_heartbeat_throttle_interval=silence / 7,
        graceful_shutdown_timeout=timedelta(seconds=GRACE_SECONDS + 10),
    )


def _supervisor(client: Client, queue: str, silence: timedelta) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        workflows=[RunWorkflow, ResumeWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        workflow_task_poller_behavior=_POLLS,
        max_cached_workflows=_RUNS_CACHED,
        sticky_queue_schedule_to_start_timeout=silence / 3,
        # The only way to turn off the deadlock detector, which a busy process trips.
        debug_mode=True,
    )

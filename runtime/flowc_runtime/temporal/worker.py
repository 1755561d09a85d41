"""A process that takes its share of some workflows' runs and calls."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Sequence
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from flowc_runtime.agent.budget.tokens import Counter
from flowc_runtime.core.errors import RunFailed
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.live import Connections, Setup
from flowc_runtime.temporal.activities import Activities
from flowc_runtime.temporal.durable_run import DurableRun
from flowc_runtime.temporal.hosting import HOSTED, Hosted, task_queue

GRACE_SECONDS = 30
_RUNS_CACHED = 500


async def work(
    client: Client,
    setups: Sequence[Setup],
    stop: asyncio.Event,
    *,
    max_calls: int = 100,
    heartbeat_seconds: float = 15,
) -> None:
    """Works until `stop` is set, and then lets the calls under way finish."""
    _warm_up(setups)
    async with Connections() as connections:
        by_queue = {task_queue(setup.workflow): setup for setup in setups}
        for queue, setup in by_queue.items():
            HOSTED[queue] = Hosted(setup, heartbeat_seconds)
        workers = [_worker(client, queue, connections, max_calls) for queue in by_queue]
        running = [asyncio.create_task(worker.run()) for worker in workers]
        stopping = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([stopping, *running], return_when="FIRST_COMPLETED")
        finally:
            stopping.cancel()
            await asyncio.gather(*(worker.shutdown() for worker in workers))
            ends = await asyncio.gather(*running, return_exceptions=True)
    for error in filter(None, ends):
        raise RunFailed(f"the worker stopped: {error.__cause__ or error}")


def _worker(
    client: Client, queue: str, connections: Connections, max_calls: int
) -> Worker:
    hosted = HOSTED[queue]
    activities = Activities(client, hosted.setup, connections)
    silence = timedelta(seconds=hosted.heartbeat_seconds)
    return Worker(
        client,
        task_queue=queue,
        workflows=[DurableRun],
        activities=[activities.perform, activities.recall],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=_RUNS_CACHED,
        max_concurrent_activities=max_calls,
        sticky_queue_schedule_to_start_timeout=silence / 3,
        # A call hears that it is cancelled only in reply to a heartbeat.
        max_heartbeat_throttle_interval=silence / 7,
        graceful_shutdown_timeout=timedelta(seconds=GRACE_SECONDS),
        # The only way to turn off the deadlock detector. It allows 2 s between awaits,
        # and would retry for ever a wide fan-out whose tokens take longer to count.
        debug_mode=True,
    )


def _warm_up(setups: Sequence[Setup]) -> None:
    """What loads at first use would hold up the heartbeats of a busy worker."""
    if any(setup.endpoints for setup in setups):
        Counter(Budget()).count("warm")
        importlib.import_module("flowc_runtime.providers.client")
    for package in {package for setup in setups for package in setup.sdk_packages()}:
        importlib.import_module(package)
    if any(setup.launches for setup in setups):
        importlib.import_module("flowc_runtime.tools.mcp.pool")

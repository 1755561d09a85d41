"""Tells every machine that a conversation has gone on without one of its turns.

A run that has ended takes no signal, so the mark is a closed workflow of its own.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.durable.info import RunInfo
from flowc_runtime.temporal.connecting import connect, explained

WORKFLOW = "flowc-left-turn"


async def mark(address: str, info: RunInfo) -> None:
    client = await connect(address)
    with explained(), suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            WORKFLOW,
            id=_name(info),
            task_queue=WORKFLOW,
            execution_timeout=timedelta(seconds=1),
        )


async def is_marked(client: Client, info: RunInfo) -> bool:
    try:
        await client.get_workflow_handle(_name(info)).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


def _name(info: RunInfo) -> str:
    """With its start, as a run's id is free again once the run is deleted."""
    return f"{WORKFLOW}/{info.id}/{info.started}"

"""Reaching a Temporal service, with the settings that Temporal's own tools read."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.workflow import WorkflowDefinition

T = TypeVar("T")

_CONNECT_SECONDS = 15
_LASTING = (
    RPCStatusCode.FAILED_PRECONDITION,
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNIMPLEMENTED,
)


def task_queue(workflow: WorkflowDefinition[Any, Any]) -> str:
    """Named for the spec, so an edit gives another queue and an upgrade of flowc does not."""
    name = re.sub(r"[^\w.-]", "_", workflow.name, flags=re.ASCII)[:100]
    return f"flowc-{name}-{workflow.digest[:16]}"


async def connect(address: str, *, quiet: bool = True) -> Client:
    """An empty address leaves it to `TEMPORAL_ADDRESS` or the profile.

    `quiet` drops the SDK's warnings about the connection, which a worker's log wants.
    """
    try:
        config = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError, ValueError) as error:
        raise SetupError(f"the Temporal settings cannot be read: {error}") from None
    address = address or config.get("target_host") or "localhost:7233"
    config["target_host"] = address
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(**config, runtime=_runtime(quiet))
            await _check_namespace(client)
    except (RuntimeError, ValueError, TimeoutError, RPCError) as error:
        raise SetupError(
            f"cannot reach Temporal at {address}: check that it runs, and the "
            f"TEMPORAL_TLS and TEMPORAL_API_KEY settings ({str(error) or 'no answer'})"
        ) from None
    return client


@cache
def _runtime(quiet: bool) -> Runtime:
    """Each has threads of its own, and a service connects for every run."""
    logging = None if quiet else LoggingConfig("error,temporalio_client=warn")
    return Runtime(telemetry=TelemetryConfig(logging=logging))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise SetupError(f"Temporal refused the request: {error}") from None


@contextmanager
def unless_closed() -> Iterator[None]:
    """Around a request to an execution that may just have ended."""
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


async def retrying(request: Callable[[], Awaitable[T]]) -> T:
    """Outlasts a restart of Temporal, which the SDK's own retries do not."""
    while True:
        try:
            return await request()
        except RPCError as error:
            if error.status in _LASTING:
                raise
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
        await asyncio.sleep(1)


async def _check_namespace(client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    try:
        await client.workflow_service.describe_namespace(request)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        raise SetupError(
            f"Temporal has no namespace {client.namespace}: "
            "create it, or set TEMPORAL_NAMESPACE"
        ) from None

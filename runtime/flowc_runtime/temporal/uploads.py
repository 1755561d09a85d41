"""Brings the files among a request's inputs to a worker, though no payload could hold them.

They are signalled in pieces to a workflow that no worker runs, which is then closed. So
a run starts only once they are all there, and the worker copies them into its history.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from hashlib import sha256

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime.core.errors import SetupError
from flowc_runtime.temporal.messages import Request

WORKFLOW = "flowc-files"
MAX_BYTES = 30_000_000
"""A history holds 50 MB, and the run needs some of that for itself."""
_PIECE_BYTES = 1_000_000
_ABANDONED_AFTER = timedelta(hours=1)


async def upload(client: Client, name: str, files: Mapping[str, bytes]) -> None:
    if (size := sum(map(len, files.values()))) > MAX_BYTES:
        raise SetupError(
            f"the run's files are {size / 1e6:.0f} MB together, and the limit on Temporal "
            f"is {MAX_BYTES // 10**6} MB; split the work, or run it without --temporal"
        )
    holder = await client.start_workflow(
        WORKFLOW, id=name, task_queue=WORKFLOW, execution_timeout=_ABANDONED_AFTER
    )
    for digest, data in files.items():
        for start in range(0, len(data) or 1, _PIECE_BYTES):
            await holder.signal(digest, data[start : start + _PIECE_BYTES])
    await holder.terminate(reason="its files are all there")


async def download(client: Client, request: Request) -> dict[str, bytes]:
    if not request.upload:
        return {}
    pieces = defaultdict[str, list[bytes]](list)
    lost = SetupError(
        "Temporal no longer has the files that the run was given; resume it, and give "
        "them again with --input"
    )
    try:
        holder = client.get_workflow_handle(request.upload)
        async for event in holder.fetch_history_events():
            signal = event.workflow_execution_signaled_event_attributes
            for payload in signal.input.payloads:
                pieces[signal.signal_name].append(payload.data)
    except RPCError as error:
        raise (lost if error.status == RPCStatusCode.NOT_FOUND else error) from None
    files = {digest: b"".join(parts) for digest, parts in pieces.items()}
    if any(sha256(data).hexdigest() != digest for digest, data in files.items()):
        raise lost
    return files

"""Starting, streaming and resuming a run in this process."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from flowc_runtime import events
from flowc_runtime.api.options import CommonOptions, Options, ResumeOptions, check_names
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.values import Record
from flowc_runtime.flow.execute import Result

if TYPE_CHECKING:
    from flowc_runtime.api.resumption import Resumption
    from flowc_runtime.definitions.workflow import WorkflowDefinition
    from flowc_runtime.durable.store import Store

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


async def run(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    options: Options,
    origin: Path | None = None,
) -> Result[Out]:
    """`origin` is what `flowc resume` will load; the default is the module."""
    from flowc_runtime.api.execution import Execution, check_setup

    check_names(options, Options.__optional_keys__)
    if not isinstance(inputs, workflow.inputs):
        fields = ", ".join(f"{name}=..." for name in workflow.inputs.model_fields)
        raise SetupError(
            f"{workflow.name} takes its own module's "
            f"{workflow.inputs.__name__}({fields}), not {type(inputs).__name__}"
        )
    run_id = options.get("run_id")
    run_id = os.urandom(4).hex() if run_id is None else run_id
    execution = Execution(
        workflow, inputs, run_id, options, check_setup(workflow, options)
    )
    if options.get("demo") or (store := _store(options)) is None:
        return await execution.run()
    if workflow.flow.__module__.startswith("flowc_runtime."):
        raise SetupError(
            "a run with a chat history, or of one member, could not be resumed; "
            "leave out `store`"
        )

    from flowc_runtime.durable.info import RunInfo

    info = RunInfo(
        id=run_id,
        workflow=workflow.name,
        origin=store.relative(origin or _module(workflow)),
        started=time.time(),
    )
    with store.create(run_id) as database:
        return await execution.record(database, info)


async def resume(
    workflow: WorkflowDefinition[In, Out],
    run_id: str,
    options: ResumeOptions,
    origin: Path | None = None,
) -> Result[Out]:
    with reopened(workflow, run_id, options, origin) as resumption:
        return await resumption.run()


@contextmanager
def reopened(
    workflow: WorkflowDefinition[In, Out],
    run_id: str,
    options: ResumeOptions,
    origin: Path | None = None,
) -> Iterator[Resumption[In, Out]]:
    """Locks a run of the workflow in the options' store."""
    from flowc_runtime.api.resumption import Resumption
    from flowc_runtime.durable.info import RunInfo

    check_names(options, ResumeOptions.__optional_keys__)
    if (store := _store(options)) is None:
        raise SetupError("resuming needs the store that holds the run: store=Store()")
    with store.reopen(run_id) as database:
        info = replace(RunInfo.from_json(database.info()), id=run_id)
        here = store.relative(origin or _module(workflow))
        if info.workflow != workflow.name and info.origin != here:
            raise SetupError(
                f"{run_id} is a run of {info.workflow}, not {workflow.name}"
            )
        yield Resumption(workflow, database, info, options)


def run_sync(
    workflow: WorkflowDefinition[In, Out], inputs: In, options: Options
) -> Result[Out]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise SetupError(
            "run_sync cannot be called while an event loop is running, as in a "
            "notebook or an async function; use `await workflow.run(...)`"
        )
    return asyncio.run(run(workflow, inputs, options))


async def stream(
    workflow: WorkflowDefinition[In, Out], inputs: In, options: Options
) -> AsyncIterator[events.Event]:
    queue: asyncio.Queue[events.Event | None] = asyncio.Queue()
    listener = options.get("on_event")

    def hear(event: events.Event) -> None:
        queue.put_nowait(event)
        if listener:
            listener(event)

    task = asyncio.create_task(
        run(workflow, inputs, {"deltas": True, **options, "on_event": hear})
    )
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            yield event
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _store(options: CommonOptions) -> Store | None:
    if (store := options.get("store")) is None:
        return None
    from flowc_runtime.durable.store import Store

    if not isinstance(store, Store):
        raise SetupError(f"store must be a Store, such as Store({store!r})")
    return store


def _module(workflow: WorkflowDefinition[Any, Any]) -> Path:
    return Path(workflow.flow.__code__.co_filename)

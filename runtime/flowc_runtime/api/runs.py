"""Starting and resuming a run in this process."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from flowc_runtime.api.limits import tightened
from flowc_runtime.api.options import Options, ResumeOptions, check_names, with_snapshot
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.past import Past
from flowc_runtime.definitions.values import Record
from flowc_runtime.flow.execute import Result

if TYPE_CHECKING:
    from flowc_runtime.api.execution import Execution
    from flowc_runtime.api.resumption import Resumption
    from flowc_runtime.definitions.workflow import WorkflowDefinition
    from flowc_runtime.durable.store import Store

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


def check_inputs(workflow: WorkflowDefinition[Any, Any], inputs: object) -> None:
    if not isinstance(inputs, workflow.inputs):
        fields = ", ".join(f"{name}=..." for name in workflow.inputs.model_fields)
        raise SetupError(
            f"{workflow.name} takes its own module's "
            f"{workflow.inputs.__name__}({fields}), not {type(inputs).__name__}"
        )


def prepare(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    options: Options,
    past: Past | None = None,
) -> Execution[In, Out]:
    """A new run, for which all has been checked that can be."""
    from flowc_runtime.api.execution import Execution, check_setup

    check_names(options, Options.__optional_keys__)
    check_inputs(workflow, inputs)
    options, run_id = with_snapshot(options), options.get("run_id")
    run_id = os.urandom(8).hex() if run_id is None else run_id
    workflow = tightened(workflow, options.get("limits"))
    setup = check_setup(workflow, options)
    return Execution(workflow, inputs, run_id, options, setup, past=past)


async def run(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    options: Options,
    origin: Path | None = None,
    past: Past | None = None,
) -> Result[Out]:
    """`origin` is what `flowc resume` will load; the default is the module."""
    execution = prepare(workflow, inputs, options, past)
    if options.get("demo") or (store := checked_store(options.get("store"))) is None:
        return await execution.run()

    from flowc_runtime.durable.info import RunInfo

    info = RunInfo(
        id=execution.run_id,
        workflow=workflow.name,
        origin=store.relative(origin or module_of(workflow)),
        started=time.time(),
    )
    with store.create(info.id) as database:
        return await execution.record(database, info)


async def resume(
    workflow: WorkflowDefinition[In, Out],
    run_id: str,
    options: ResumeOptions,
    origin: Path | None = None,
    past: Past | None = None,
) -> Result[Out]:
    """A turn of a conversation needs its `past`, which `chat.resuming` finds."""
    with reopened(workflow, run_id, options, origin, past) as resumption:
        return await resumption.run()


@contextmanager
def reopened(
    workflow: WorkflowDefinition[In, Out],
    run_id: str,
    options: ResumeOptions,
    origin: Path | None = None,
    past: Past | None = None,
) -> Iterator[Resumption[In, Out]]:
    """Locks a run of the workflow in the options' store."""
    from flowc_runtime.api.resumption import Resumption
    from flowc_runtime.durable.info import RunInfo

    check_names(options, ResumeOptions.__optional_keys__)
    if (store := checked_store(options.get("store"))) is None:
        raise SetupError("resuming needs the store that holds the run: store=Store()")
    with store.reopen(run_id) as database:
        info = replace(RunInfo.from_json(database.info()), id=run_id)
        here = store.relative(origin or module_of(workflow))
        if info.workflow != workflow.name and info.origin != here:
            raise SetupError(
                f"{run_id} is a run of {info.workflow}, not {workflow.name}"
            )
        yield Resumption(workflow, database, info, options, past=past)


def in_new_loop(start: Callable[[], Coroutine[Any, Any, Result[Out]]]) -> Result[Out]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise SetupError(
            "run_sync cannot be called while an event loop is running, as in a "
            "notebook or an async function; use `await workflow.run(...)`"
        )
    return asyncio.run(start())


def checked_store(store: object) -> Store | None:
    if store is None:
        return None
    from flowc_runtime.durable.store import Store

    if not isinstance(store, Store):
        raise SetupError(f"store must be a Store, such as Store({store!r})")
    return store


def module_of(workflow: WorkflowDefinition[Any, Any]) -> Path:
    return Path(workflow.flow.__code__.co_filename)

"""Starts and resumes runs in this process."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pydantic import ValidationError

from flowc_runtime import events
from flowc_runtime.api.options import Options, ResumeOptions, check_names
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.validation import InvalidAnswer, explain, validate
from flowc_runtime.definitions.values import Record
from flowc_runtime.flow.execute import Result

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition
    from flowc_runtime.durable.store import RunInfo, Store

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


async def run(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    options: Options,
    origin: Path | None = None,
) -> Result[Out]:
    """`origin` is what `flowc resume` will load; the default is the module."""
    from flowc_runtime.api.execution import Execution

    check_names(options, Options.__optional_keys__)
    if not isinstance(inputs, workflow.inputs):
        fields = ", ".join(f"{name}=..." for name in workflow.inputs.model_fields)
        raise SetupError(
            f"{workflow.name} takes its own module's "
            f"{workflow.inputs.__name__}({fields}), not {type(inputs).__name__}"
        )
    run_id = options.get("run_id")
    run_id = os.urandom(4).hex() if run_id is None else run_id
    execution = Execution(workflow, inputs, run_id, options)
    if execution.demo or (store := _store(options)) is None:
        return await execution.run()
    if workflow.flow.__module__.startswith("flowc_runtime."):
        raise SetupError(
            "a run with a chat history, or of one member, could not be resumed; "
            "leave out `store`"
        )

    from flowc_runtime.durable.store import RunInfo

    info = RunInfo(
        id=run_id,
        workflow=workflow.name,
        origin=_relative(origin or _module(workflow), store),
        started=time.time(),
    )
    with store.create(run_id) as database:
        return await execution.record(database, info)


async def resume(
    workflow: WorkflowDefinition[In, Out],
    run_id: str,
    options: ResumeOptions,
    new_inputs: dict[str, Any] | None = None,
    origin: Path | None = None,
) -> Result[Out]:
    from flowc_runtime.api.execution import Execution
    from flowc_runtime.live import Setup

    check_names(options, ResumeOptions.__optional_keys__)
    if (store := _store(options)) is None:
        raise SetupError("resuming needs the store that holds the run: store=Store()")
    with store.reopen(run_id) as database:
        info = replace(database.info(), id=run_id)
        here = _relative(origin or _module(workflow), store)
        if info.workflow != workflow.name and info.origin != here:
            raise SetupError(
                f"{run_id} is a run of {info.workflow}, not {workflow.name}"
            )
        reveal = Setup.offline(workflow).secrets.reveal
        if info.status == "completed":
            return _finished(workflow, info, reveal(info.output), options)
        if unbound := set(info.bound) - set(options.get("bind") or ()):
            raise SetupError(
                f"run {run_id} had functions bound to {', '.join(sorted(unbound))}; "
                "resume it from Python, with the same `bind`"
            )
        settled = cast(Options, dict(options))
        if settled.get("task") is None:
            settled["task"] = reveal(info.task)
        settled["model"] = settled.get("model") or reveal(info.model)
        inputs = _inputs(workflow, reveal(info.inputs) | (new_inputs or {}))
        execution = Execution(workflow, inputs, run_id, settled, info)
        return await execution.record(database, info)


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


def retell(
    options: ResumeOptions, run_id: str, name: str, output: Any, usage: Usage
) -> None:
    """Resuming a completed run gives just its first and last event."""
    if listener := options.get("on_event"):
        listener(events.RunStarted(run_id, name, False))
        listener(events.RunCompleted(run_id, "completed", output, usage))


def _store(options: ResumeOptions) -> Store | None:
    if (store := options.get("store")) is None:
        return None
    from flowc_runtime.durable.store import Store

    if not isinstance(store, Store):
        raise SetupError(f"store must be a Store, such as Store({store!r})")
    return store


def _module(workflow: WorkflowDefinition[Any, Any]) -> Path:
    return Path(workflow.flow.__code__.co_filename)


def _relative(origin: Path, store: Store) -> str:
    """A project that is moved or checked out elsewhere keeps its runs."""
    whole, project = Path(os.path.abspath(origin)), store.folder.parent
    return str(whole.relative_to(project) if whole.is_relative_to(project) else whole)


def _inputs(workflow: WorkflowDefinition[In, Out], data: dict[str, Any]) -> In:
    try:
        return workflow.inputs.model_validate_json(json.dumps(data), extra="ignore")
    except ValidationError as error:
        raise SetupError(
            f"the run's inputs no longer fit the workflow ({explain(error)}); "
            "give them again, with `flowc resume --input`"
        ) from None


def _finished(
    workflow: WorkflowDefinition[In, Out],
    info: RunInfo,
    output: Any,
    options: ResumeOptions,
) -> Result[Out]:
    try:
        typed = validate(workflow.output, output)
    except InvalidAnswer as error:
        raise SetupError(
            f"run {info.id} is completed, but its result no longer fits the "
            f"workflow ({error}); `flowc resume {info.id}` prints it"
        ) from None
    retell(options, info.id, info.workflow, info.output, info.usage)
    return Result("completed", typed, info.usage, info.id)

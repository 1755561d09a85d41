"""Runs rows as ordinary recorded runs, on one set-up and shared connections."""

from __future__ import annotations

import asyncio
import json
import shlex
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, TypeVar

from flowc.rows.cells import BadCell
from flowc.rows.data_files import Json
from flowc.rows.inputs import Given
from flowc.rows.spending import Account, Charged, CostReached
from flowc_runtime import tracing
from flowc_runtime.api.execution import Execution
from flowc_runtime.api.options import Options
from flowc_runtime.api.resumption import finished
from flowc_runtime.cli.file_inputs import with_files
from flowc_runtime.cli.resume_command import resume_command
from flowc_runtime.cli.stores import naming
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Ask, Effects
from flowc_runtime.core.errors import FlowError, OutcomeUnknown, SetupError, Waiting
from flowc_runtime.definitions.exact import written_number
from flowc_runtime.definitions.validation import strict_schema, validate
from flowc_runtime.definitions.values import Record, plain
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store import Store, StoreError
from flowc_runtime.durable.store.batch import BatchRun
from flowc_runtime.flow.execute import Result
from flowc_runtime.live import Connections, Setup, checked_setup
from flowc_runtime.live.attached_inputs import check_attached_inputs

T = TypeVar("T")
Status = Literal["completed", "incomplete", "failed", "waiting", "refused", "pending"]


@dataclass(frozen=True)
class Ending:
    status: Status
    output: Any = None
    error: str = ""
    warnings: tuple[str, ...] = ()
    run_id: str = ""

    @property
    def has_result(self) -> bool:
        return self.status in ("completed", "incomplete")

    @property
    def remark(self) -> str:
        """All that keeps it from being a clean row. Empty if nothing does."""
        lines = [self.error, *(f"warning: {each}" for each in self.warnings)]
        return "\n".join(filter(None, lines))


class RowHost:
    """A `Host` that puts a handler around a run's calls, and adds nothing else."""

    def __init__(self, around: Callable[[Effects], Effects]) -> None:
        self._around = around

    def around(self, effects: Effects) -> Effects:
        return self._around(effects)

    async def late_answer(self, ask: Ask) -> None:
        return None

    async def acquire(self) -> None:
        """The rate limiter is the only queue for calls."""

    def release(self) -> None:
        pass


class Job:
    """A workflow whose set-up has been checked, to be run for any number of rows."""

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        spec: Path,
        store: Store,
        folder: Path,
        *,
        model: str | None = None,
        needs_prices: bool = False,
        demo: bool = False,
    ) -> None:
        """Paths in cells are from `folder`."""
        self.workflow = workflow
        self.origin = store.relative(spec)
        self.model = model
        self.store_option = shlex.join(naming(store))
        """What another command needs to find its runs."""
        self._folder = folder
        self.is_demo = demo
        self.setup = (
            Setup.offline(workflow, model)
            if demo
            else checked_setup(workflow, model=model)
        )
        if needs_prices and not demo:
            _check_prices(workflow, model)

    def inputs(self, given: Given) -> Record:
        """Raises `BadCell` for what a cell's type alone does not rule out."""
        shape: Any = self.workflow.inputs
        data = {}
        try:
            for name, value in given.inputs.items():
                if isinstance(value, Json):
                    value = json.loads(value, parse_float=written_number)
                elif isinstance(value, Decimal):
                    value = f"{value:f}"
                data[name] = value
            data = with_files(data, strict_schema(shape), self._folder)
            inputs: Record = validate(shape, data, "forbid")
            if not self.is_demo:
                check_attached_inputs(self.setup, inputs)
        except (ValueError, SetupError) as error:
            raise BadCell(str(error)) from None
        return inputs

    def version(self, inputs: Record, task: str | None) -> str:
        """While this stays the same, a run that has a result needs no replay."""
        models = sorted(self.setup.models.items())
        return digest_of(self.workflow.digest, inputs, task, self.model, models)

    def options(self, task: str | None, connections: Connections) -> Options:
        options = Options(task=task, model=self.model, connections=connections)
        if self.is_demo:
            options["demo"] = True
        if tracing.is_on():
            from flowc_runtime.tracing.spans import Spans

            options["on_event"] = Spans(self.setup)
        return options

    def new_info(self, run: BatchRun) -> RunInfo:
        name = self.workflow.name
        return RunInfo(
            id=run.id, workflow=name, origin=self.origin, started=time.time()
        )

    def ending_of(self, info: RunInfo) -> Ending | None:
        """That of a recorded run, if it has a result."""
        if info.status != "completed" and info.status != "incomplete":
            return None
        result = finished(info, None, self.setup.secrets)
        return Ending(info.status, result.output, "", (*result.warnings,), info.id)


async def record(
    job: Job,
    execution: Execution[Any, Any],
    run: BatchRun,
    info: RunInfo,
    account: Account,
    around: Callable[[Effects], Effects] = lambda effects: effects,
) -> Ending:
    host = RowHost(lambda effects: around(Charged(effects, account)))
    return await ending(execution.record(run, info, host), run.id, job.store_option)


async def ending(
    work: Awaitable[Result[Any]], run_id: str = "", resume_with: str = ""
) -> Ending:
    """Only a store that cannot be written is more than one row's trouble."""
    try:
        result = await work
    except StoreError:
        raise
    except CostReached as error:
        return Ending("pending", error=str(error), run_id=run_id)
    except Waiting as error:
        asked = [(ask.id or ask.name, ask) for ask in error.questions]
        choices = [(label, ask.choices) for label, ask in asked]
        lines = [f"{label} asks: {ask.text}" for label, ask in asked]
        lines.append(f"To answer: {resume_command(run_id, resume_with, choices)}")
        return Ending("waiting", error="\n".join(lines), run_id=run_id)
    except OutcomeUnknown as error:
        command = resume_command(run_id, resume_with, redo=error.steps)
        return Ending("failed", error=f"{error}: {command}", run_id=run_id)
    except FlowError as error:
        return Ending("failed", error=str(error), run_id=run_id)
    except Exception as error:  # noqa: BLE001 - it must stop no other row
        return Ending(
            "failed",
            error=f"flowc itself failed, with {type(error).__name__}",
            run_id=run_id,
        )
    output = plain(result.output)
    warnings = (*result.warnings,)
    return Ending(result.status, output, "", warnings, run_id)


async def for_each(
    items: Iterable[T], work: Callable[[T], Awaitable[None]], parallel: int
) -> None:
    """A slow item holds up no other. If it is cancelled, it waits for them to end."""
    shared = iter(items)

    async def worker() -> None:
        for item in shared:
            await work(item)
            await asyncio.sleep(0)  # Work that is all on record never waits.

    workers = [asyncio.create_task(worker()) for _ in range(parallel)]
    try:
        await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in workers:
            task.cancel()
        ends = await asyncio.gather(*workers, return_exceptions=True)
    for end in ends:
        if isinstance(end, Exception):
            raise end


def _check_prices(workflow: WorkflowDefinition[Any, Any], model: str | None) -> None:
    capped = replace(workflow, limits=replace(workflow.limits, max_cost_usd=1))
    try:
        checked_setup(capped, model=model)
    except SetupError as error:
        raise SetupError(
            str(error).replace("limits.maxCostUsd", "--max-cost")
        ) from None

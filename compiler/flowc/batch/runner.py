"""Takes one row of a batch as far as it can go."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any, cast

from flowc.rows.cells import BadCell
from flowc.rows.inputs import Given
from flowc.rows.running import Ending, Job, ending, record
from flowc.rows.spending import Account, CostReached, Spending
from flowc.rows.spool import CheckedRow
from flowc_runtime.api.execution import Execution
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.api.resumption import Resumption
from flowc_runtime.core.errors import FlowError, RunChanged
from flowc_runtime.definitions.values import Record
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.store import StoreError
from flowc_runtime.durable.store.batch import BatchFile, BatchRun
from flowc_runtime.live import Connections


class RowRunner:
    def __init__(
        self, job: Job, batch: BatchFile, spending: Spending, *, allow_changes: bool
    ) -> None:
        self._job = job
        self._batch = batch
        self._spending = spending
        self._allow_changes = allow_changes

    def recorded(self, row: CheckedRow) -> Ending | None:
        """The row's result, if nothing has changed since it got one."""
        job = self._job
        run = self._batch.run(row.number)
        try:
            if not (info := run.started()):
                return None
            inputs = job.inputs(_spelt_as_before(row.given, info))
            if run.note.get("version") != job.version(inputs, row.given.task):
                return None
        except (StoreError, BadCell):
            return None  # Running it will say what is wrong.
        # `flowc resume` may have taken it on with other values since.
        now = job.workflow.digest, _as_recorded(inputs), row.given.task, job.model
        is_same = (info.digest, info.inputs, info.task, info.model) == now
        return job.ending_of(info) if is_same else None

    async def run(self, row: CheckedRow, connections: Connections) -> Ending:
        run = self._batch.run(row.number)
        try:
            async with self._spending.admitted() as account:
                return await self._run(row, run, account, connections)
        except CostReached as error:
            return Ending("pending", error=str(error))

    async def _run(
        self, row: CheckedRow, run: BatchRun, account: Account, connections: Connections
    ) -> Ending:
        job, task = self._job, row.given.task
        execution: Execution[Any, Any]
        try:
            info = run.started()
            setup = job.setup.for_another_run()
            inputs = job.inputs(_spelt_as_before(row.given, info))
            common = job.options(task, connections)
            if info:
                options = cast(ResumeOptions, common)
                options |= {"inputs": inputs, "allow_changes": self._allow_changes}
                info = self._without_what_is_gone(info, inputs, task)
                resumption = Resumption(job.workflow, run, info, options, setup)
                execution = await resumption.prepare()
            else:
                info = job.new_info(run)
                execution = Execution(job.workflow, inputs, run.id, common, setup)
            run.annotate({"version": job.version(inputs, task)})
        except RunChanged as error:
            return Ending("refused", error=_refusal(error), run_id=run.id)
        except (FlowError, BadCell) as error:
            return Ending("failed", error=str(error), run_id=run.id)
        return await record(job, execution, run, info, account)

    def _without_what_is_gone(
        self, info: RunInfo, inputs: Record, task: str | None
    ) -> RunInfo:
        """A resume keeps what it is not given, but here the row and the command say all."""
        given = _as_recorded(inputs)
        return replace(
            info,
            inputs={name: v for name, v in info.inputs.items() if name in given},
            task=None if task is None else info.task,
            model=self._job.model and info.model,
        )


async def run_demo(job: Job, row: CheckedRow, connections: Connections) -> Ending:
    options = job.options(row.given.task, connections)
    inputs = job.inputs(row.given)
    return await ending(
        Execution(job.workflow, inputs, "demo", options, job.setup).run()
    )


def _spelt_as_before(given: Given, info: RunInfo | None) -> Given:
    """A row that has started keeps its 12.50 where the cell now says 12.5."""
    inputs = dict(given.inputs)
    for name, before in info.inputs.items() if info else ():
        if isinstance(inputs.get(name), Decimal) and isinstance(before, str):
            with suppress(InvalidOperation):
                if Decimal(before) == inputs[name]:
                    inputs[name] = Decimal(before)
    return given._replace(inputs=inputs)


def _as_recorded(inputs: Record) -> dict[str, Any]:
    return inputs.model_dump(mode="json", exclude_unset=True)


def _refusal(error: RunChanged) -> str:
    """Its last line offers an option that only `flowc resume` has."""
    return str(error).replace(" --dry-run shows what would happen.", "")

"""One `flowc batch`, from the files to the exit code."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from flowc.batch.output import Table, check_target
from flowc.batch.runner import RowRunner, run_demo
from flowc.diagnostics import counted, listed, suggest
from flowc.project.loading import BadUse, Loaded, load
from flowc.rows.cells import Notation
from flowc.rows.data_files import DataFile, Row, open_data
from flowc.rows.inputs import Given, InputColumns, column_names, fillable
from flowc.rows.progress import Progress, duration, paid
from flowc.rows.running import Ending, Job, for_each
from flowc.rows.spending import Spending
from flowc.rows.spool import CheckedRow, Spool, open_spool
from flowc.rows.summary import listed_in_store, say_how_it_was_read
from flowc_runtime.cli.follow import until_signalled
from flowc_runtime.cli.streams import CANCELLED, say
from flowc_runtime.durable.store import Store
from flowc_runtime.live import Connections

_NOT_REACHED = Ending("pending", error="the batch was stopped before this row ended")


@dataclass(frozen=True, kw_only=True)
class Request:
    spec: Path
    data: Path
    output: Path
    mapping: Mapping[str, str]
    notation: Notation
    limit: int | None
    parallel: int
    max_cost: float | None
    model: str | None
    allow_changes: bool
    demo: bool
    quiet: bool


def run_batch(request: Request, store: Store) -> int:
    loaded = load(request.spec)
    check_target(request.output, [request.data, *map(Path, loaded.spec.files)])
    data, columns = _columns(request, loaded)
    job = Job(
        loaded.workflow,
        request.spec,
        store,
        request.data.parent,
        model=request.model,
        needs_prices=request.max_cost is not None,
        demo=request.demo,
    )

    def check(row: Row) -> Given:
        job.inputs(given := columns.given(row))
        return given

    with open_spool() as spool, ExitStack() as stack:
        spool.fill(data, check, request.limit)
        say_how_it_was_read(data, columns)
        batch = _Batch(request, job, spool)
        if not request.demo:
            # The same results in another format are the same batch.
            name = job.origin, store.relative(request.output.with_suffix(""))
            file = stack.enter_context(store.batch("batch", *name))
            spool.match(file)
            listing = stack.enter_context(listed_in_store(file, job, batch.spending))
            batch.id = file.id
            batch.runner = RowRunner(
                job, file, batch.spending, allow_changes=request.allow_changes
            )
        ended = until_signalled(batch.run())
        Table(data.columns, loaded.spec.result).write(request.output, batch.results())
        if not request.demo:
            listing.end(batch.counts, f"{batch.tally()} in {request.output}")
        batch.summarise()
    if isinstance(ended, Exception):
        raise ended
    return CANCELLED if ended is None else batch.exit_code


def _columns(request: Request, loaded: Loaded) -> tuple[DataFile, InputColumns]:
    spec, mapping = loaded.spec, request.mapping
    for name in mapping.keys() - fillable(spec).keys():
        raise BadUse(
            f"--map: there is no input `{name}`. {suggest(name, fillable(spec))}"
        )
    data = open_data(request.data, column_names(spec, mapping).values())
    columns = InputColumns(data, spec, mapping, request.notation)
    if columns.unfilled:
        faults = [f"{each.message}. {each.hint}" for each in columns.unfilled]
        name = columns.unfilled[0].name
        raise BadUse(
            "\n".join([*faults, f"To name a column, pass --map {name}=COLUMN."])
        )
    return data, columns


class _Batch:
    def __init__(self, request: Request, job: Job, spool: Spool) -> None:
        self._request = request
        self._job = job
        self._spool = spool
        self.id = ""
        self.spending = Spending(request.max_cost)
        self.runner: RowRunner | None = None
        """None in a demo."""
        self.counts: Counter[str] = Counter()
        self._warned = self._on_record = 0
        self._first_waiting = ""
        self._began = time.monotonic()

    async def run(self) -> bool:
        request = self._request
        progress = Progress(self._spool.size, self.spending, quiet=request.quiet)

        async def take(row: CheckedRow) -> None:
            recorded = self.runner.recorded(row) if self.runner else None
            if self.runner:
                ending = recorded or await self.runner.run(row, connections)
            else:
                ending = await run_demo(self._job, row, connections)
            self._on_record += recorded is not None
            self._spool.keep(row.row.line, ending)
            progress.add(f"{request.data}:{row.row.line}", ending, was_run=not recorded)

        async with Connections() as connections:
            with progress.shown():
                await for_each(
                    self._spool, take, min(request.parallel, self._spool.size)
                )
        return True

    def results(self) -> Iterator[tuple[Row, Ending]]:
        """A batch that was stopped early keeps the results that it had before."""
        for row in self._spool:
            ending: Ending = (
                self._spool.result(row.row.line)
                or (self.runner and self.runner.recorded(row))
                or _NOT_REACHED
            )
            self.counts[ending.status] += 1
            self._warned += ending.status == "completed" and bool(ending.warnings)
            if ending.status == "waiting" and not self._first_waiting:
                self._first_waiting = f"Line {row.row.line} waits. {ending.error}"
            yield row.row, ending

    def tally(self) -> str:
        parts = []
        for status, number in sorted(self.counts.items()):
            part = f"{number:,} {status}"
            if status == "completed" and self._warned:
                part += f" ({self._warned:,} with warnings)"
            parts.append(part)
        return ", ".join(parts)

    def summarise(self) -> None:
        request, counts = self._request, self.counts
        is_clean = counts.keys() == {"completed"} and not self._warned
        if request.quiet and is_clean:
            return
        rows = counted(self._spool.size, "row")
        say(f"Wrote {rows} to {request.output}: {self.tally()}.")
        if request.demo:
            say("This was a demo, so every answer is a sample.")
            return
        took = duration(time.monotonic() - self._began)
        kept = f"; {self._on_record:,} had a result already" if self._on_record else ""
        say(f"It took {took} and {paid(self.spending.paid)}{kept}.")
        if self.spending.was_reached:
            say(f"It stopped, as more would pass --max-cost {request.max_cost:g}.")
        if self._first_waiting:
            say(self._first_waiting)
        if counts["waiting"] > 1:
            say("Each row that waits has its own question and command under `error`.")
        if left := [s for s in ("failed", "pending", "waiting") if counts[s]]:
            say(
                f"The same command goes on with the rows that are {listed(left, 'or')}."
            )
        if counts["refused"]:
            say("A refused row did what the spec no longer does; see its `error`.")
        report = f"flowc report {self.id}:N {self._job.store_option}".rstrip()
        say(f"To open the row on line N of {request.data}: {report}")

    @property
    def exit_code(self) -> int:
        completed = self.counts["completed"]
        return 0 if completed == self._spool.size else 4 if completed else 1

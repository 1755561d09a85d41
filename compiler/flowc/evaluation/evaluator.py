"""Runs and scores every variant for every row."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import click

from flowc.diagnostics import Problems
from flowc.evaluation.permissions import Permissions
from flowc.evaluation.plan import BASE, Plan
from flowc.evaluation.results import RowSamples, Sample
from flowc.evaluation.runner import Runner, digest_of_code
from flowc.evaluation.scores import FunctionScore
from flowc.evaluation.scoring import Scorer, import_functions
from flowc.evaluation.step_checks import report_acting
from flowc.ir.spec import Spec
from flowc.project.loading import load_spec, show
from flowc.rows.data_files import Row
from flowc.rows.inputs import Given
from flowc.rows.progress import Progress
from flowc.rows.running import Ending, Job, for_each
from flowc.rows.spending import Account, CostReached, Spending
from flowc.rows.spool import CheckedRow, Spool
from flowc.rows.summary import listed_in_store
from flowc_runtime.durable.store import Store
from flowc_runtime.durable.store.batch import BatchFile
from flowc_runtime.live import Connections
from flowc_runtime.live.warm_up import warm_up


@dataclass(frozen=True, kw_only=True)
class Request:
    path: Path
    """The spec, or its eval file."""
    repeat: int
    limit: int | None
    parallel: int
    max_cost: float | None
    html: Path | None
    as_json: bool
    demo: bool
    quiet: bool


def _stop_at(problems: Problems) -> None:
    if problems:
        show(Problems(dict.fromkeys(problems)))
        raise click.exceptions.Exit(2)


class Evaluator:
    def __init__(self, request: Request, spec: Path, plan: Plan, store: Store) -> None:
        self._request = request
        self._plan = plan
        self.spending = Spending(request.max_cost)
        self.done = 0

        def job(ir: Spec, version: str, model: str | None = None) -> Job:
            workflow = load_spec(ir, spec, f", {version}").workflow
            folder = plan.data.path.parent
            capped = request.max_cost is not None
            return Job(
                workflow,
                spec,
                store,
                folder,
                model=model,
                needs_prices=capped,
                demo=request.demo,
            )

        self.jobs = {BASE: job(plan.variants[0].spec, BASE)}
        # Before a variant or a score has imported more, which `base` does not depend on.
        self._code = {BASE: digest_of_code(spec.parent)}
        for variant in plan.variants[1:]:
            self.jobs[variant.name] = job(variant.spec, variant.name, variant.model)
            self._code[variant.name] = digest_of_code(spec.parent)
        self._judges = {
            n: job(ir, f"the judge of {n}") for n, ir in plan.judges.items()
        }
        problems = Problems()
        self._functions = import_functions(plan.variants[0].scores, problems)
        _stop_at(problems)

    def check(self, row: Row) -> Given:
        given = self._plan.columns.given(row)
        for variant in self._plan.variants:
            self.jobs[variant.name].inputs(given)
            for score in variant.scores.values():
                if not isinstance(score, FunctionScore):
                    score.labels.values(row)
        return given

    async def run(self, spool: Spool, store: Store, stack: ExitStack) -> bool:
        """The batch's file stays open and locked on `stack`."""
        request, base = self._request, self.jobs[BASE]
        async with Connections() as connections:
            permissions = await self._permissions(connections)
            if not request.demo:
                warm_up(
                    [job.setup for job in (*self.jobs.values(), *self._judges.values())]
                )
            self.file = stack.enter_context(store.batch("eval", base.origin))
            listing = listed_in_store(self.file, base, self.spending)
            self.listing = stack.enter_context(listing)
            spool.match(self.file)
            if request.limit:
                spool.sample(request.limit)
            workers = self._workers(self.file, connections, permissions)
            progress = Progress(spool.size, self.spending, quiet=request.quiet)

            async def take(row: CheckedRow) -> None:
                with suppress(CostReached):
                    async with self.spending.admitted() as account:
                        samples = await self._samples(row, workers, account)
                    spool.keep(row.row.line, samples)
                    self.done += 1
                    name, ending = _worst(samples)
                    place = f"{self._plan.data.path}:{row.row.line} ({name})"
                    progress.add(place, ending, was_run=account.calls > 0)

            with progress.shown():
                await for_each(spool, take, min(request.parallel, spool.size))
        return True

    async def _permissions(self, connections: Connections) -> dict[str, Permissions]:
        plan = self._plan
        problems = Problems()
        found = {}
        for variant in plan.variants:
            own = Permissions(self.jobs[variant.name], variant.spec, plan.call)
            found[variant.name] = own
            if self._request.demo:
                continue
            if acting := await own.refused_tools(connections):
                report_acting(acting, plan.call_span, problems)
        _stop_at(problems)
        return found

    def _workers(
        self,
        file: BatchFile,
        connections: Connections,
        permissions: dict[str, Permissions],
    ) -> dict[str, tuple[Runner, Scorer]]:
        judges = {
            name: Runner(job, file, connections, "", {}, is_judge=True)
            for name, job in self._judges.items()
        }
        workers = {}
        for variant in self._plan.variants:
            name = variant.name
            job = self.jobs[variant.name]
            answers = self._plan.answers
            permit, mask = permissions[name].check, job.setup.secrets.mask
            runner = Runner(job, file, connections, self._code[name], answers, permit)
            workers[name] = runner, Scorer(variant, self._functions, judges, mask)
        return workers

    async def _samples(
        self,
        row: CheckedRow,
        workers: dict[str, tuple[Runner, Scorer]],
        account: Account,
    ) -> RowSamples:
        """One after another, so that each variant finds what those before it paid for."""
        found: dict[str, list[Sample]] = {name: [] for name in workers}
        for number in range(self._request.repeat):
            tag = f"{row.number:x}/{number}"
            for name, (runner, scorer) in workers.items():
                ran = await runner.run(tag, row.given, account)
                found[name].append(await scorer.sample(ran, row.row, tag, account))
        return found


def _worst(samples: RowSamples) -> tuple[str, Ending]:
    endings = ((name, each.ending) for name, own in samples.items() for each in own)
    return max(endings, key=lambda one: (not one[1].has_result, bool(one[1].remark)))

"""One `flowc eval`, from the files to the exit code."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click

from flowc.diagnostics import Problems, counted, listed
from flowc.evaluation import page, printing
from flowc.evaluation.files import eval_file_of, is_eval_file, spec_of
from flowc.evaluation.permissions import Permissions
from flowc.evaluation.plan import BASE, Plan
from flowc.evaluation.reader import read_files
from flowc.evaluation.results import RowSamples, Sample, Summary, summarise
from flowc.evaluation.runner import Runner, digest_of_code
from flowc.evaluation.scores import FunctionScore
from flowc.evaluation.scoring import Scorer, import_functions
from flowc.evaluation.step_checks import ACTING_HINT
from flowc.ir.spec import Spec
from flowc.project.loading import BadUse, load_spec, show
from flowc.rows.data_files import Row
from flowc.rows.inputs import Given
from flowc.rows.progress import Progress, duration, paid
from flowc.rows.running import Ending, Job, for_each
from flowc.rows.spending import Account, CostReached, Spending
from flowc.rows.spool import CheckedRow, Spool, open_spool
from flowc.rows.summary import listed_in_store, say_how_it_was_read
from flowc_runtime.cli.follow import until_signalled
from flowc_runtime.cli.streams import CANCELLED, complain, print_result, say
from flowc_runtime.durable.store import Store
from flowc_runtime.durable.store.batch import BatchFile
from flowc_runtime.live import Connections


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
    quiet: bool


def run_evaluation(request: Request, store: Store, stdout: TextIO) -> int:
    spec, plan = _read(request.path)
    if request.html:
        page.check_target(request.html)
    evaluation = _Evaluation(request, spec, plan, store)
    with open_spool() as spool:
        spool.fill(plan.data, evaluation.check)
        say_how_it_was_read(plan.data, plan.columns)
        total, began = spool.size, time.monotonic()
        with ExitStack() as stack:
            ended = until_signalled(evaluation.run(spool, store, stack))
            if isinstance(ended, Exception):
                raise ended
            spent = f"{duration(time.monotonic() - began)} and {paid(evaluation.spending.paid)}"
            if ended is None or evaluation.spending.was_reached:
                cause = "" if ended is None else f" at --max-cost {request.max_cost:g}"
                say(
                    f"Stopped{cause} with {evaluation.done:,} of {spool.size:,} rows done, "
                    f"after {spent}. Their replies are kept; the same command goes on."
                )
                return CANCELLED if ended is None else 4
            summary = summarise(
                plan, ((r.line, samples) for r, samples in _results(spool))
            )
            evaluation.listing.end({"completed": spool.size}, _tally(summary))
            if not request.quiet:
                of = f" of {total:,}" * (spool.size < total)
                say(f"Scored {counted(spool.size, 'row')}{of}. It took {spent}.\n")
            _print(request, summary, evaluation.spending, stdout)
            if request.html:
                source = page.Source(
                    spec,
                    plan,
                    summary,
                    request.repeat,
                    total,
                    evaluation.jobs[BASE].store_option,
                )
                mask = evaluation.jobs[BASE].setup.secrets.mask
                page.write(request.html, source, _results(spool), evaluation.file, mask)
                say(f"Wrote {request.html}")
    for why in summary.unmet.values():
        complain(why)
    return 1 if summary.unmet else 0


def _read(path: Path) -> tuple[Path, Plan]:
    spec, file = (
        (spec_of(path), path) if is_eval_file(path) else (path, eval_file_of(path))
    )
    if spec.exists() and not file.exists():
        raise BadUse(
            f"{spec} has no eval file. Write {file.name} beside it, with at least:\n"
            "  data: rows.csv\n  scores: {right: output == row.label}"
        )
    plan, problems = read_files(spec, file)
    show(problems)
    if plan is None:
        raise click.exceptions.Exit(2)
    return spec, plan


def _results(spool: Spool) -> Iterator[tuple[Row, RowSamples]]:
    return ((each.row, spool.result(each.row.line)) for each in spool)


def _tally(summary: Summary) -> str:
    scores = summary.variants[BASE].scores.items()
    return ", ".join(f"{n} {printing.figure(s.estimate.mean)}" for n, s in scores)


def _print(
    request: Request, summary: Summary, spending: Spending, stdout: TextIO
) -> None:
    if not request.as_json:
        print_result(stdout, printing.as_text(summary))
        return
    print_result(stdout, json.dumps(printing.as_json(summary, spending.paid)))
    for caveat in printing.caveats(summary):
        say(caveat)


def _stop_at(problems: Problems) -> None:
    if problems:
        show(Problems(dict.fromkeys(problems)))
        raise click.exceptions.Exit(2)


class _Evaluation:
    def __init__(self, request: Request, spec: Path, plan: Plan, store: Store) -> None:
        self._request, self._plan = request, plan
        self.spending, self.done = Spending(request.max_cost), 0

        def job(ir: Spec, version: str, model: str | None = None) -> Job:
            workflow = load_spec(ir, spec, f", {version}").workflow
            folder, capped = plan.data.path.parent, request.max_cost is not None
            return Job(workflow, spec, store, folder, model=model, needs_prices=capped)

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
        plan, problems, found = self._plan, Problems(), {}
        for variant in plan.variants:
            own = Permissions(self.jobs[variant.name], variant.spec, plan.call)
            found[variant.name] = own
            if acting := await own.refused_tools(connections):
                verb = "are" if acting[1:] else "is"
                message = f"{listed(acting)} may act on the world, and {verb} not under `call`"
                problems.error(plan.call_span, "missing-key", message, ACTING_HINT)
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
            name, job, answers = (
                variant.name,
                self.jobs[variant.name],
                self._plan.answers,
            )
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

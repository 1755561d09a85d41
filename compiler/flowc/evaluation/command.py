"""One `flowc eval`, from the files to the exit code."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click

from flowc.diagnostics import counted
from flowc.evaluation import page, printing
from flowc.evaluation.evaluator import Evaluator, Request
from flowc.evaluation.files import eval_file_of, is_eval_file
from flowc.evaluation.plan import BASE, Plan
from flowc.evaluation.reader import read_files
from flowc.evaluation.results import RowSamples, Summary, summarise
from flowc.project.companions import spec_of
from flowc.project.loading import BadUse, show
from flowc.rows.data_files import Row
from flowc.rows.progress import duration, paid
from flowc.rows.spending import Spending
from flowc.rows.spool import Spool, open_spool
from flowc.rows.summary import say_how_it_was_read
from flowc_runtime.cli.follow import until_signalled
from flowc_runtime.cli.streams import CANCELLED, complain, print_result, say
from flowc_runtime.durable.store import Store


def run_evaluation(request: Request, store: Store, stdout: TextIO) -> int:
    spec, plan = _read(request.path)
    if request.html:
        page.check_target(request.html)
    with open_spool() as spool, ExitStack() as stack:
        if request.demo:  # Scores are read from a run's record.
            store = Store(stack.enter_context(TemporaryDirectory()))
        evaluator = Evaluator(request, spec, plan, store)
        spool.fill(plan.data, evaluator.check)
        say_how_it_was_read(plan.data, plan.columns)
        total = spool.size
        began = time.monotonic()
        ended = until_signalled(evaluator.run(spool, store, stack))
        if isinstance(ended, Exception):
            raise ended
        spending = evaluator.spending
        spent = f"{duration(time.monotonic() - began)} and {paid(spending.paid)}"
        if ended is None or spending.was_reached:
            cause = "" if ended is None else f" at --max-cost {request.max_cost:g}"
            say(
                f"Stopped{cause} with {evaluator.done:,} of {spool.size:,} rows done, "
                f"after {spent}. Their replies are kept; the same command goes on."
            )
            return CANCELLED if ended is None else 4
        summary = summarise(plan, ((row.line, own) for row, own in _results(spool)))
        evaluator.listing.end({"completed": spool.size}, _tally(summary))
        if request.demo:
            summary.unmet.clear()
            say(
                "This was a demo: every answer is a sample, so the scores mean nothing."
            )
        elif not request.quiet:
            of = f" of {total:,}" if spool.size < total else ""
            say(f"Scored {counted(spool.size, 'row')}{of}. It took {spent}.\n")
        _print(request, summary, spending, stdout)
        if request.html:
            job = evaluator.jobs[BASE]
            source = page.Source(spec, plan, summary, request.repeat, total, job)
            page.write(request.html, source, _results(spool), evaluator.file)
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

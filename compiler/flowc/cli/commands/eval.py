"""`flowc eval`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from flowc.cli.row_options import row_options
from flowc.evaluation.command import run_evaluation
from flowc.evaluation.evaluator import Request
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import console_session


@click.command("eval")
@click.argument("path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Take N samples of each row.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take a fixed random sample of N rows.",
)
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Write the results as one page.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@row_options
def command(store: str | None, **given: Any) -> None:
    """Score SPEC and its variants on labelled rows, as <stem>.eval.yaml says.

    Replies are kept, so an edit or a variant pays only for the steps that it reaches.
    """
    with console_session() as stdout:
        sys.exit(run_evaluation(Request(**given), open_store(store), stdout))

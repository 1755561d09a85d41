"""`flowc batch`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from flowc.batch.command import Request, run_batch
from flowc.cli.row_options import row_options
from flowc.rows.cells import Notation
from flowc.rows.spellings import MARKS, ORDERS
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import console_session

_HOW_TO_SAY = "--decimal-mark {}", "--date-order {}"


def _mapping(context: object, option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, _, column = pair.partition("=")
        if not (name and column):
            raise click.BadParameter(f"{pair!r} is not of the form INPUT=COLUMN")
        if found.setdefault(name, column) != column:
            raise click.BadParameter(f"{name} is given two columns")
    return found


@click.command("batch")
@click.argument("spec", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="OUT",
    help="The .csv or .jsonl file for the rows and their results.",
)
@click.option(
    "--map",
    "mapping",
    multiple=True,
    callback=_mapping,
    metavar="INPUT=COLUMN",
    help="Fill an input from a column of another name.",
)
@click.option(
    "--decimal-mark", type=click.Choice(MARKS), help="How to read a number like 1,234."
)
@click.option(
    "--date-order",
    type=click.Choice(ORDERS),
    help="How to read a date like 01/02/2026.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help="Take the first N rows.",
)
@click.option("--model", help="Use this model for every agent.")
@click.option(
    "--allow-changes",
    is_flag=True,
    help="Go on with rows even if that leaves a question or an acting call behind.",
)
@row_options
def command(
    decimal_mark: str | None, date_order: str | None, store: str | None, **given: Any
) -> None:
    """Run SPEC for each row of DATA, a CSV, TSV or JSON Lines file.

    The same command again pays only for what is new, failed, unfinished or edited.
    """
    request = Request(notation=Notation(decimal_mark, date_order, _HOW_TO_SAY), **given)
    with console_session():
        sys.exit(run_batch(request, open_store(store)))

"""`flowc report`"""

from __future__ import annotations

import os
from pathlib import Path

import click

from flowc.project.loading import BadUse
from flowc.project.pages import may_replace, write_page
from flowc.project.recorded import read_run
from flowc.report.page import MARK, page
from flowc_runtime.cli.flags import store_option, temporal_option


@click.command("report")
@click.argument("run_id", metavar="ID")
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    default=".",
    help="The file, or a folder for run-<ID>.html; - is stdout.",
)
@store_option
@temporal_option("Read the run from Temporal.")
def command(run_id: str, output: str, store: str | None, temporal: str | None) -> None:
    """Write a recorded run as one HTML page that needs no network."""
    html = page(read_run(run_id, store, temporal))
    if output == "-":
        # A model's reply may hold half of a surrogate pair, which UTF-8 cannot.
        click.echo(html.encode(errors="replace"), nl=False)
        return
    target = Path(output)
    if target.is_dir() or output.endswith(("/", os.sep)):
        target /= f"run-{run_id.replace(':', '-')}.html"  # Windows allows no colon.
    if not may_replace(target, MARK):
        raise BadUse(
            f"{target} is not a report of flowc's, so it is left alone. "
            "Move it, or choose another path with `-o`."
        )
    write_page(target, html)
    click.echo(target)

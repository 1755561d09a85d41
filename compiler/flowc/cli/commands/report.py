"""`flowc report`"""

from __future__ import annotations

import os
from pathlib import Path

import click

from flowc.project.building import write_atomically
from flowc.project.loading import BadUse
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
    # A model's reply may hold half of a surrogate pair, which UTF-8 cannot.
    html = page(read_run(run_id, store, temporal)).encode(errors="replace")
    if output == "-":
        click.echo(html, nl=False)
        return
    target = Path(output)
    if target.is_dir() or output.endswith(("/", os.sep)):
        target /= f"run-{run_id.replace(':', '-')}.html"  # Windows allows no colon.
    try:
        if target.exists() and not _may_replace(target):
            raise BadUse(
                f"{target} is not a report of flowc's, so it is left alone. "
                "Move it, or choose another path with `-o`."
            )
        write_atomically(target.resolve(), html.decode(), private=True)
    except OSError as error:
        raise BadUse(f"cannot write {target}: {error.strerror}.") from None
    click.echo(target)


def _may_replace(target: Path) -> bool:
    if not target.is_file():
        return False
    with target.open(encoding="utf-8", errors="replace") as file:
        return file.read(len(MARK)) in ("", MARK)

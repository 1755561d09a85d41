from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

import click

from flowc.project.building import build, targets
from flowc.project.loading import BadUse, candidates, find_specs

_POLL_SECONDS = 0.3


@click.command("build")
@click.argument(
    "specs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="The module's path (ending in .py), or a folder for the modules.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing; print a diff and exit 1 if a module is stale.",
)
@click.option(
    "--watch",
    is_flag=True,
    help="Build again whenever a spec, or a file that it names, changes.",
)
def command(
    specs: tuple[Path, ...], output: Path | None, check: bool, watch: bool
) -> None:
    """Write <stem>_flow.py beside each of SPECS, which are files or folders."""
    watched: set[str] = set()

    def build_all() -> int:
        planned = targets(find_specs(specs), output).items()
        return max(build(spec, target, check, watched) for spec, target in planned)

    def stamps() -> dict[str, tuple[int, int]]:
        found = {}
        files = (
            file
            for path in specs
            for file in (candidates(path) if path.is_dir() else [path])
        )
        for name in {*watched, *map(str, files)}:
            with suppress(OSError, ValueError):
                status = os.stat(name)
                found[name] = (status.st_mtime_ns, status.st_size)
        return found

    if not watch:
        raise click.exceptions.Exit(build_all())
    while True:
        before = stamps()
        try:
            build_all()
        except BadUse as error:
            error.show()
        before = stamps() | before
        click.echo("Watching for changes. Ctrl+C stops.", err=True)
        while stamps() == before:
            time.sleep(_POLL_SECONDS)

"""`flowc run`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from flowc.project.loading import load
from flowc_runtime.cli.commands import start
from flowc_runtime.cli.flags import Flags, run_options
from flowc_runtime.cli.streams import console_session


@click.command("run")
@click.argument("spec", type=click.Path(path_type=Path))
@run_options
def command(spec: Path, **given: Any) -> None:
    """Compile a spec in memory and run it."""
    with console_session() as stdout:
        workflow = load(spec).workflow
        start(workflow, Flags(**given), stdout, origin=spec)

"""`flowc resume`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from flowc_runtime import Workflow
from flowc_runtime.cli.commands import resume
from flowc_runtime.cli.flags import Flags, resume_options
from flowc_runtime.cli.streams import console_session


@click.command("resume")
@click.argument("run_id", metavar="ID")
@resume_options
def command(run_id: str, **given: Any) -> None:
    """Go on with a run, repeating no call that had finished."""
    with console_session() as stdout:
        resume(run_id, _load, Flags(**given), stdout)


def _load(origin: Path) -> Workflow[Any, Any]:
    """The compiler is imported only here, as printing a finished run needs none."""
    from flowc.project.loading import from_here, load, load_module

    path = from_here(origin)
    return load_module(path) if path.suffix == ".py" else load(path).workflow

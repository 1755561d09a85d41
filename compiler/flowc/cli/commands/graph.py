from __future__ import annotations

from pathlib import Path

import click

from flowc.project.loading import require
from flowc.project.mermaid import flowchart


@click.command("graph")
@click.argument("spec", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(spec: Path) -> None:
    """Print SPEC as a Mermaid flowchart."""
    click.echo(flowchart(require(spec)).encode(), nl=False)

from __future__ import annotations

from importlib.resources import files

import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a spec."""
    click.echo(
        files("flowc_schema").joinpath("workflow.schema.json").read_bytes(), nl=False
    )

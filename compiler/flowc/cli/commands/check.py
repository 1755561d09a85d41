from __future__ import annotations

from pathlib import Path

import click

from flowc.diagnostics import Problems, counted
from flowc.project.loading import find_specs, problems_in, show
from flowc.project.rendering import as_github, as_json


@click.command("check")
@click.argument(
    "specs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="Text goes to stderr, the others to stdout.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def command(specs: tuple[Path, ...], form: str, strict: bool) -> None:
    """Report every mistake in SPECS, which are files or folders."""
    paths = find_specs(specs)
    # A sub-workflow may be checked both for itself and for the spec that includes it.
    problems = Problems(dict.fromkeys(p for path in paths for p in problems_in(path)))
    if form == "text":
        show(problems)
        errors = sum(problem.severity == "error" for problem in problems)
        found = (
            f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        )
        click.echo(f"Checked {counted(len(paths), 'spec')}: {found}.", err=True)
    else:
        click.echo(
            as_json(problems) if form == "json" else as_github(problems), nl=False
        )
    if problems.has_errors or (strict and problems):
        raise click.exceptions.Exit(2)

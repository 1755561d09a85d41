from __future__ import annotations

from pathlib import Path

import click

from flowc.diagnostics import Problems, counted
from flowc.evaluation.files import eval_file_of, is_eval_file
from flowc.project.companions import spec_of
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
    """Report every mistake in SPECS, which are files or folders, and in their eval files."""
    paths = find_specs(spec_of(p) if is_eval_file(p) else p for p in specs)
    # A sub-workflow may be checked both for itself and for the spec that includes it.
    problems = Problems(dict.fromkeys(p for path in paths for p in _problems(path)))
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


def _problems(spec: Path) -> Problems:
    if not (eval_file := eval_file_of(spec)).exists() or not is_eval_file(eval_file):
        return problems_in(spec)
    from flowc.evaluation.reader import read_files  # Most specs have no need of it.

    return read_files(spec, eval_file)[1]

"""`flowc test`"""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import click

from flowc.diagnostics import Problems, counted
from flowc.project.companions import spec_of
from flowc.project.loading import BadUse, Loaded, read_file, show
from flowc.project.recorded import read_run
from flowc.project.rendering import harmless
from flowc.syntax import decode
from flowc.testing import files
from flowc.testing.case_reader import read_cases
from flowc.testing.cases import Case
from flowc.testing.coverage import Route, routes
from flowc.testing.from_run import append_run
from flowc.testing.runner import CaseResult, run_case
from flowc_runtime import SetupError
from flowc_runtime.cli.flags import store_option
from flowc_runtime.cli.streams import load_env


@click.command("test")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--from-run",
    "run_id",
    metavar="ID",
    help="Add this recorded run to its spec's test file. Name the spec if it has moved.",
)
@store_option
def command(paths: tuple[Path, ...], run_id: str | None, store: str | None) -> None:
    """Run each <stem>.test.yaml against the spec beside it, without a model.

    PATHS are test files, specs or folders. The default is the working folder.
    """
    try:
        load_env()  # The user's own modules may read it as they are imported.
    except SetupError as error:
        raise BadUse(f"{error}.") from None
    if run_id is not None:
        _record(run_id, paths, store)
        return
    tally: Counter[str] = Counter()
    for path in files.find_tests(paths or [Path()]):
        try:
            with files.loaded_apart(spec_of(path)) as loaded:
                tally += _run_file(path, loaded)
        except (click.exceptions.Exit, BadUse) as error:
            if isinstance(error, BadUse):
                error.show()
            tally["bad"] += 1
    summary = f"{tally['passed']} passed, {tally['failed']} failed"
    if bad := tally["bad"]:
        summary += f"; {counted(bad, 'file')} could not be run"
    _say(f"{summary}.")
    raise click.exceptions.Exit(2 if bad else 1 if tally["failed"] else 0)


def _run_file(path: Path, loaded: Loaded) -> Counter[str]:
    problems = Problems()
    source = decode(str(path), read_file(path), problems)
    cases = read_cases(source, loaded, problems) if source else []
    show(Problems(sorted(dict.fromkeys(problems), key=lambda p: p.span.start)))
    if problems.has_errors:
        raise click.exceptions.Exit(2)
    _say(str(path))
    results = []
    for case in cases:
        results.append(run_case(case, loaded))
        _show_result(case, results[-1])
    _show_routes(routes(loaded.spec, (result.trace for result in results)))
    _say("")
    return Counter("failed" if result.failures else "passed" for result in results)


def _show_result(case: Case, result: CaseResult) -> None:
    word, colour = ("FAIL", "red") if result.failures else ("ok  ", "green")
    _say(case.name, lead=f"  {click.style(word, colour)}  ")
    for span, message, details in result.failures:
        line, column = span.source.position(span.start)
        _say(f"{span.source.name}:{line}:{column}: {message}", lead=" " * 8)
        for detail in details:
            _say(detail, lead=" " * 10)


def _show_routes(found: list[Route]) -> None:
    missed = [route for route in found if not route.is_taken]
    if found:
        taken = f"  {len(found) - len(missed)} of {len(found)} routes taken."
        _say(f"{taken} No case took:" if missed else taken)
    for source, target, label, _ in missed:
        _say(f"{source} -> {target} {' '.join(label.split())}".rstrip(), lead="    ")


def _say(line: str, lead: str = "") -> None:
    click.echo(lead + harmless(line))


def _record(run_id: str, paths: tuple[Path, ...], store: str | None) -> None:
    run = read_run(run_id, store)
    named = [path for path in paths if not path.is_dir()]
    if paths[1:]:
        raise BadUse("--from-run takes one path at most: the run's spec.")
    if (spec := named[0] if named else run.spec) is None:
        raise BadUse(
            f"run {run_id} was of {run.info.origin}, and its spec is not there. "
            f"Name it: `flowc test --from-run {run_id} SPEC`."
        )
    is_tests = spec.name.endswith(files.ENDINGS)
    path = spec if is_tests else files.tests_of(spec)
    with files.loaded_apart(spec_of(spec) if is_tests else spec) as loaded:
        name = append_run(run, loaded, path)
    _say(f'Added the case "{name}" to {path}. It passes.')

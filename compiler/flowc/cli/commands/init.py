"""`flowc init`"""

from __future__ import annotations

import json
import shlex
from importlib.resources import files
from pathlib import Path

import click

from flowc.project.loading import BadUse

_SPEC, _TESTS, _SCHEMA = "feedback.yaml", "feedback.test.yaml", "workflow.schema.json"
_EXTENSIONS, _EXTENSION = ".vscode/extensions.json", "redhat.vscode-yaml"
_SETTINGS = ".vscode/settings.json"
# VS Code offers nothing inside quotes unless it is asked to.
_SUGGESTIONS = {"[yaml]": {"editor.quickSuggestions": {"other": True, "strings": True}}}


@click.command("init")
@click.argument(
    "folder",
    metavar="[DIR]",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
)
def command(folder: Path) -> None:
    """Write a starter spec, its tests and the editor set-up into DIR.

    A file that is already there is left as it is.
    """
    contents = _contents()
    has_own_spec = _differs(folder / _SPEC, contents[_SPEC])
    if has_own_spec and not (folder / _TESTS).exists():
        del contents[_TESTS]
    for name, data in contents.items():
        if _create(folder / name, data):
            click.echo(f"Wrote {folder / name}")
        else:
            click.echo(f"Kept  {folder / name}, which was already there")
    if _differs(folder / _SCHEMA, contents[_SCHEMA]):
        click.echo(f"\n{_SCHEMA} is not this flowc's. `flowc schema` prints that one.")
    click.echo(
        f"\nFor completion, an editor needs yaml-language-server (in VS Code, the "
        f"extension\n{_EXTENSION}), and a spec needs this as its first line:\n"
        f"  # yaml-language-server: $schema={_SCHEMA}\n\nNext:"
    )
    if folder.resolve() != Path.cwd().resolve():
        click.echo(f"  cd {shlex.quote(str(folder))}")
    run = "" if has_own_spec else ' --input message="Export does nothing"'
    click.echo(f"  flowc test\n  flowc run {_SPEC}{run} --demo\n  flowc build {_SPEC}")
    click.echo("To call a model, set OPENAI_API_KEY and leave out --demo.")


def _contents() -> dict[str, bytes]:
    def as_json(data: object) -> bytes:
        return (json.dumps(data, indent=2) + "\n").encode()

    templates = files("flowc_templates")
    return {
        _SPEC: templates.joinpath("starter.yaml").read_bytes(),
        _TESTS: templates.joinpath("starter.test.yaml").read_bytes(),
        _SCHEMA: files("flowc_schema").joinpath(_SCHEMA).read_bytes(),
        _EXTENSIONS: as_json({"recommendations": [_EXTENSION]}),
        _SETTINGS: as_json(_SUGGESTIONS),
    }


def _differs(path: Path, data: bytes) -> bool:
    try:
        return path.read_bytes().splitlines() != data.splitlines()
    except OSError:
        return False


def _create(path: Path, data: bytes) -> bool:
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise BadUse(f"cannot write {path}: {error.strerror}.") from None
    return True

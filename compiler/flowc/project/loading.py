"""From files to checked specs and imported workflows, for the commands."""

from __future__ import annotations

import importlib.util
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from flowc.analysis.includes import Read
from flowc.analysis.pipeline import analyse, analyse_types, check
from flowc.diagnostics import Problems
from flowc.ir.reserved_modules import RESERVED_MODULES
from flowc.project.rendering import as_text
from flowc.source import Source
from flowc.syntax import MAX_BYTES, decode, is_spec
from flowc.syntax.files import is_types_file

if TYPE_CHECKING:
    from flowc.ir.spec import Spec
    from flowc_runtime import Workflow

SUFFIXES = (".yaml", ".yml", ".json", ".jsonc")
_NOT_SEARCHED = ("node_modules", "__pycache__", "site-packages")


class BadUse(click.ClickException):
    exit_code = 2


@dataclass(frozen=True)
class Loaded:
    workflow: Workflow[Any, Any]
    spec: Spec
    path: Path


def read_bytes(name: str) -> bytes:
    """Stops just past the size limit, which `decode` reports."""
    with open(name, "rb") as file:
        return file.read(MAX_BYTES + 1)


def read_file(path: Path) -> bytes:
    try:
        return read_bytes(str(path))
    except OSError as error:
        raise BadUse(f"cannot read {path}: {error.strerror}.") from None


def find_specs(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the specs in the folders named, hidden folders aside."""
    found: list[Path] = []
    for path in paths:
        inside = (
            [file for file in candidates(path) if is_spec_file(file)]
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise BadUse(
                f"{path} holds no spec: no YAML or JSON file with `agents`, `steps` or `deepResearch`."
            )
        found += inside
    return list(dict.fromkeys(found))


def files_in(folder: Path) -> list[Path]:
    files = []
    for place, folders, names in os.walk(folder):
        folders[:] = [
            f for f in folders if not f.startswith(".") and f not in _NOT_SEARCHED
        ]
        files += [Path(place, name) for name in names if not name.startswith(".")]
    return sorted(files)


def candidates(folder: Path) -> list[Path]:
    return list(filter(has_spec_name, files_in(folder)))


def has_spec_name(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.stem.endswith(".test")


def is_spec_file(path: Path) -> bool:
    """A file that cannot be read may be one, and so is reported."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return is_spec(Source(str(path), file.read(MAX_BYTES + 1)))
    except (OSError, UnicodeDecodeError):
        return True


def check_file(path: Path, read: Read = read_bytes) -> tuple[Spec | None, Problems]:
    """None stands for a spec with errors."""
    data = read_file(path)
    problems = Problems()
    if (source := decode(str(path), data, problems)) is None:
        return None, problems
    return check(source, read)


def problems_in(path: Path) -> Problems:
    problems = Problems()
    source = decode(str(path), read_file(path), problems)
    if source is None:
        return problems
    checked, problems = analyse(source, read_bytes)
    is_imported = checked and is_types_file(checked.spec.root)
    return analyse_types(source, read_bytes) if is_imported else problems


def show(problems: Problems) -> None:
    colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    click.echo(as_text(problems, colour), err=True, nl=False)


def require(path: Path) -> Spec:
    """Prints the spec's diagnostics, and exits if it has errors."""
    spec, problems = check_file(path)
    show(problems)
    if spec is None:
        raise click.exceptions.Exit(2)
    return spec


def from_here(path: Path) -> Path:
    """As short as messages should show it."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path


def module_path(spec: Path) -> Path:
    stem = re.sub(r"\W", "_", spec.stem)
    return spec.with_name(f"{stem}_flow.py")


def load(path: Path) -> Loaded:
    """Compiles the spec in memory and imports the module."""
    return load_spec(require(path), path)


def load_spec(spec: Spec, path: Path, version: str = "") -> Loaded:
    """`version` tells apart the specs that one process makes of one file."""
    from flowc.codegen.module import generate

    code = generate(spec)
    _put_on_path(path.resolve().parent)
    name = f"<{path} as compiled{version}>"
    module = sys.modules[name] = ModuleType(name)
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    compiled = compile(code, name, "exec", dont_inherit=True)
    try:
        exec(compiled, module.__dict__)  # noqa: S102
    # The user's modules may raise anything as they are imported.
    except (Exception, SystemExit) as error:  # noqa: BLE001
        raise BadUse(_masked(_import_failure(path, error), code)) from None
    return Loaded(module.workflow, spec, path)


def load_module(path: Path) -> Workflow[Any, Any]:
    """The workflow of a built module."""
    found = importlib.util.spec_from_file_location(path.stem, path.absolute())
    assert found and found.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(found)
    _put_on_path(path.absolute().parent)
    try:
        found.loader.exec_module(module)
        workflow: Workflow[Any, Any] = module.workflow
    except (Exception, SystemExit) as error:  # noqa: BLE001
        code = "".join(linecache.getlines(str(path.absolute())))
        raise BadUse(_masked(_import_failure(path, error), code)) from None
    return workflow


def _put_on_path(folder: Path) -> None:
    """Unless a file in it would then stand in for a module that the run needs."""
    if str(folder) not in sys.path[:1] and not _shadowing(folder):
        sys.path.insert(0, str(folder))


def _shadowing(folder: Path) -> Path | None:
    modules = (
        *folder.glob("*.py"),
        *(file.parent for file in folder.glob("*/__init__.py")),
    )
    return min((m for m in modules if m.stem in RESERVED_MODULES), default=None)


def _masked(said: str, code: str) -> str:
    """With no workflow yet to say which of its variables are secrets, each counts."""
    from flowc_runtime.environment.variables import VARIABLE, Environment

    environment = Environment()
    for name, _ in VARIABLE.findall(code):
        environment.get(name, secret=True)
    return environment.all_secrets().mask(said)


def _import_failure(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [frame for frame in frames if not frame.filename.startswith("<frozen")]
    said = f"{path}: `{frames[0].line}` failed: " if frames else f"{path}: "
    said += f"{type(error).__name__}: {error}"
    if frames[1:]:
        return f"{said} (at {frames[-1].filename}:{frames[-1].lineno})"
    if isinstance(error, ImportError):
        if file := _shadowing(path.resolve().parent):
            return (
                f"{said}\nNothing is imported from beside the spec, as {from_here(file)} "
                "has the name of a module that Python or flowc needs. Rename it."
            )
        return f"{said}\nCheck the spelling, and put the module beside the spec or install it."
    return said

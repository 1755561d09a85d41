"""In a test file, a value of the type `file` is a path from that file's folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flowc.analysis.includes import included_name
from flowc.diagnostics import Problems
from flowc.project.loading import BadUse
from flowc.syntax import Node
from flowc_runtime.definitions.files import File, FileContents, each_file
from flowc_runtime.durable.store.exporting import export


def file_value(node: Node, problems: Problems) -> Any:
    name = included_name(node)
    try:
        return File.read(name).inline()
    except OSError as error:
        message = f"cannot read `{name}`: {error.strerror}"
        hint = "Give its path from the folder of this test file."
        problems.error(node.span, "missing-file", message, hint)
    except ValueError as error:
        problems.error(node.span, "bad-value", str(error), "Give another file.")
    return node.text


def with_saved_files(
    case: dict[str, Any], files: Mapping[str, bytes], test_file: Path
) -> dict[str, Any]:
    """A recorded case with a path for each file, which is saved beside the test file."""
    folder = test_file.with_name(f"{test_file.stem}.files")

    def saved(file: File) -> str:
        try:
            return export(file, folder).relative_to(test_file.parent).as_posix()
        except OSError as error:
            raise BadUse(f"cannot write in {folder}: {error.strerror}.") from None

    with FileContents(files).in_use():
        # The list of steps is left alone, as its class says how it is written.
        steps = {"steps": case["expect"]["steps"]}
        case = each_file(saved, case)
    return {**case, "expect": case["expect"] | steps}

"""Checks a spec and, once each, the sub-workflows that it includes."""

from __future__ import annotations

import os.path
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePath

from flowc.analysis.checked import Checked
from flowc.analysis.checks.rules import apply_rules
from flowc.analysis.prompt_files import inline_prompt_files
from flowc.analysis.resolve.spec import resolve_spec
from flowc.analysis.resolve.untrusted import marks_untrusted
from flowc.analysis.type_files import TypeFiles
from flowc.diagnostics import Problems
from flowc.ir.imports import is_plain_name
from flowc.ir.reserved_modules import RESERVED_MODULES
from flowc.source import Source
from flowc.syntax import Node, decode, read_spec

Read = Callable[[str], bytes]
"""A file's bytes. Raises `OSError`."""

MAX_DEPTH = 20
MAX_INCLUDED_STEPS = 100_000


def included_name(path: Node) -> str:
    """The file that a `workflow` or `file` key names, from the folder of its own spec."""
    folder = os.path.dirname(path.span.source.name)
    return os.path.normpath(os.path.join(folder, path.text.replace("\\", "/")))


def recording(read: Read, add: Callable[[str], None]) -> Read:
    """Passes `add` the name of each file that is asked for, even a missing one."""

    def read_and_record(name: str) -> bytes:
        add(name)
        return read(name)

    return read_and_record


class Files:
    def __init__(self, read: Read, problems: Problems) -> None:
        self._read = read
        self._problems = problems
        self._open: list[str] = []
        self._done: dict[str, Checked | None] = {}
        self.names: list[str] = []
        self.types = TypeFiles(self._named_file, problems)

    def check(self, source: Source, tree: Node | None = None) -> Checked | None:
        self.names.append(source.name)
        if (root := read_spec(source, self._problems, tree)) is None:
            return None
        inline_prompt_files(root, self._named_file, self._problems)
        self._open.append(os.path.abspath(source.name))
        locate = partial(self._module, os.path.dirname(source.name))
        checked = Checked(
            resolve_spec(
                source, root, self._include, self.types.load, locate, self._problems
            )
        )
        self._open.pop()
        self._measure(checked)
        inner = (step.inner for step in checked.spec.steps.values() if step.inner)
        checked.has_untrusted = marks_untrusted(checked.spec) or any(
            each.has_untrusted for each in inner
        )
        apply_rules(checked, self._problems)
        return checked

    def _measure(self, checked: Checked) -> None:
        """A sub-workflow counts each time that it is included."""
        for step in checked.spec.steps.values():
            if step.inner:
                checked.depth = max(checked.depth, step.inner.depth + 1)
                checked.included += len(step.inner.spec.steps) + step.inner.included
                if checked.depth > MAX_DEPTH or checked.included > MAX_INCLUDED_STEPS:
                    self._too_large(step.settings["workflow"])
                    return

    def _too_large(self, node: Node) -> None:
        message = f"sub-workflows may nest {MAX_DEPTH} deep, and add {MAX_INCLUDED_STEPS:,} steps in all"
        self._problems.error(
            node.span,
            "too-large",
            message,
            "Flatten some, or repeat one with `forEach`.",
        )

    def _include(self, node: Node) -> Checked | None:
        name = included_name(node)
        key = os.path.abspath(name)
        if key in self._open:
            chain = " → ".join(
                map(os.path.basename, [*self._open[self._open.index(key) :], key])
            )
            hint = "Use a loop within one spec instead."
            self._problems.error(
                node.span,
                "includes-itself",
                f"this spec includes itself: {chain}",
                hint,
            )
        elif len(self._open) > MAX_DEPTH:
            self._too_large(node)
        elif key not in self._done:
            self._done[key] = self._check_file(name, node)
        return self._done.get(key)

    def _named_file(self, path: Node) -> Source | None:
        self.names.append(name := included_name(path))
        return self._source(name, path)

    def _source(self, name: str, node: Node) -> Source | None:
        try:
            data = self._read(name)
        except (OSError, ValueError) as error:
            message = f"cannot read `{name}`: {getattr(error, 'strerror', error)}"
            self._problems.error(
                node.span,
                "missing-file",
                message,
                "Give its path from the folder of this spec.",
            )
            return None
        return decode(name, data, self._problems)

    def _check_file(self, name: str, node: Node) -> Checked | None:
        count = len(self._problems)
        source = self._source(name, node)
        checked = self.check(source) if source else None
        return None if Problems(self._problems[count:]).has_errors else checked

    def _module(self, folder: str, module: str, node: Node) -> str:
        """A module beside a sub-workflow, as it is imported from the outermost spec's folder."""
        outermost = os.path.dirname(self._open[0])
        top = module.partition(".")[0]
        way = PurePath(os.path.relpath(os.path.abspath(folder), outermost)).parts
        if (
            not way
            and top in RESERVED_MODULES
            and any(self._holds(folder, name) for name in (top, module))
        ):
            self._reserved(top, node)
        if not way or not self._holds(folder, module):
            return module
        if all(map(is_plain_name, way)):
            if way[0] in RESERVED_MODULES:
                self._reserved(way[0], node)
            return ".".join([*way, module])
        if self._holds(outermost, module):
            message = f"`{top}` is one module beside this spec, and another beside the spec that includes it"
            self._problems.error(
                node.span, "bad-import", message, "Rename one of the two."
            )
        return module

    def _reserved(self, name: str, node: Node) -> None:
        message = f"your `{name}` has the name of a module that Python or flowc needs"
        hint = f"Rename the file or folder, for example to `{name}_tools`."
        self._problems.error(node.span, "bad-import", message, hint)

    def _holds(self, folder: str, module: str) -> bool:
        path = os.path.join(folder, *module.split("."))
        for name in (f"{path}.py", os.path.join(path, "__init__.py")):
            with suppress(OSError):
                self._read(name)
                return True
        return False

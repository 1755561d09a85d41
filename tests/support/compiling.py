"""Compiles specs in process."""

import json
import sys
import textwrap
from itertools import count
from types import ModuleType

from flowc.analysis.pipeline import check
from flowc.codegen.module import formatted, generate
from flowc.project.rendering import as_text
from flowc.source import Source

_modules = count()


def as_source(spec, name="job"):
    if isinstance(spec, dict):
        return Source(f"{name}.json", json.dumps(spec, indent=1))
    return Source(f"{name}.yaml", textwrap.dedent(spec).lstrip("\n"))


def checked(spec, **files):
    """`files` are sub-workflows, by the stem of their names."""

    def read(name):
        stem = name.rpartition(".")[0]
        if stem not in files:
            raise FileNotFoundError(2, "No such file or directory")
        return as_source(files[stem]).text.encode()

    return check(as_source(spec), read)


def code_of(spec, **files):
    result, problems = checked(spec, **files)
    assert not problems.has_errors, as_text(problems, colour=False)
    return formatted(generate(result))


def imported(code):
    name = f"generated_{next(_modules)}"
    module = sys.modules[name] = ModuleType(name)
    exec(compile(code, name, "exec", dont_inherit=True), module.__dict__)  # noqa: S102
    return module


def workflow_of(spec, **files):
    result, problems = checked(spec, **files)
    assert not problems.has_errors, as_text(problems, colour=False)
    return imported(generate(result)).workflow

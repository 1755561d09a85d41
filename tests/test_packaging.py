"""The root's package, and the runtime's that builds alone. .ci/try-lean installs that."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from flowc_runtime.definitions.interface import VERSION
from flowc_runtime.environment.extras import MODULES
from support.project import agent, graph

ROOT = Path(__file__).parents[1]
WHOLE, LEAN = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "runtime")
)
COMPILERS_OWN = {"black", "jinja2", "jsonschema", "pygls", "pyyaml"}


def test_both_packages_ask_for_the_same():
    assert WHOLE["version"] == LEAN["version"] == VERSION
    assert WHOLE["requires-python"] == LEAN["requires-python"]
    extras = dict(LEAN["optional-dependencies"])
    assert extras.keys() == MODULES.keys()
    for name in WHOLE["optional-dependencies"].keys() - {"dev"}:
        assert WHOLE["optional-dependencies"][name] == extras.pop(name)
    always = {*LEAN["dependencies"], *(r for extra in extras.values() for r in extra)}
    assert always == {
        requirement
        for requirement in WHOLE["dependencies"]
        if re.match(r"[\w-]+", requirement)[0] not in COMPILERS_OWN
    }


@pytest.mark.parametrize(
    "extra, uses",
    [("mcp", {"mcpServers": ["m"]}), ("sandbox", {"tools": ["CodeInterpreter"]})],
)
def test_a_missing_extra_stops_a_run_before_any_call(project, monkeypatch, extra, uses):
    monkeypatch.setitem(sys.modules, MODULES[extra], None)
    servers = {"mcpServers": [{"name": "m", "command": "x"}]} if extra == "mcp" else {}
    spec = graph(["First", agent("Second", **uses)], "First>Second", **servers)
    assert f"path/to/flowc[{extra}]" in project.run(spec, code=2).stderr
    assert not project.model.requests
    project.run(spec, "--demo")


def test_a_runtime_that_another_package_removed(project, monkeypatch):
    monkeypatch.delitem(sys.modules, "flowc.cli.commands.run", raising=False)
    monkeypatch.setitem(sys.modules, "flowc_runtime.cli.flags", None)
    assert "pip uninstall flowc-runtime" in project.run(graph("A"), code=1).stderr

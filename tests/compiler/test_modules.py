"""Each spec in modules/ with its module, which is also linted and run."""

import shutil
from importlib import import_module
from pathlib import Path

import black
import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from flowc.analysis.checks import connections
from flowc.analysis.resolve.imports import BUILT_IN_PLUGINS
from flowc.codegen import module
from flowc.codegen.library import LIBRARY
from flowc.ir import scalar_text
from flowc.project.loading import require
from flowc_runtime import plugins
from flowc_runtime.definitions import exact, interface
from flowc_runtime.demo import sample
from flowc_runtime.environment import variables
from support.compiling import code_of, imported, workflow_of

FOLDER = Path(__file__).with_name("modules")
SPECS = sorted(FOLDER.glob("*.yaml"))


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


def built(path):
    return module.formatted(module.generate(require(path)))


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_module(path, snapshot, monkeypatch):
    code = built(path)
    assert code == snapshot(extension_class=TextFile)
    assert black.format_str(code, mode=black.Mode()) == code
    monkeypatch.syspath_prepend(FOLDER)
    workflow = imported(code).workflow
    events = []
    result = workflow.run_sync(
        sample(workflow.inputs, "input"), demo=True, on_event=events.append
    )
    assert result.status == "completed"
    assert "step_failed" not in {event.type for event in events}


def test_they_and_the_examples_pass_mypy_and_ruff(tmp_path, linted):
    for path in SPECS:
        (tmp_path / f"{path.stem.replace('-', '_')}_flow.py").write_text(
            built(path), "utf-8"
        )
    for path in (FOLDER / "helpers.py", *FOLDER.parents[2].glob("specs/*.py")):
        shutil.copy(path, tmp_path)
    assert linted(tmp_path) == ""


def test_editing_a_prompt_changes_only_its_lines():
    def lines(words):
        agents = [
            {"name": "A", "instructions": words},
            {"name": "B", "instructions": "Two."},
        ]
        return set(
            code_of(
                {"workflowType": "Sequential", "task": "t", "agents": agents}
            ).splitlines()
        )

    changed = lines("One.") ^ lines("Uno.")
    assert {line for line in changed if "digest=" not in line} == {
        '    instructions="One.",',
        '    instructions="Uno.",',
    }


def test_the_runtime_has_the_interface_that_modules_are_written_for():
    assert module.INTERFACE == interface.INTERFACE
    for name, home in LIBRARY.items():
        assert hasattr(import_module(home), name)


def test_the_checks_know_the_runtimes_plugins_and_variables():
    assert set(BUILT_IN_PLUGINS) <= set(plugins.__all__)
    assert connections.VARIABLE == variables.VARIABLE


@pytest.mark.parametrize("name", ["MAX_DIGITS", "DATETIME_FORM", "DECIMAL_FORM"])
def test_both_sides_read_dates_and_decimals_alike(name):
    assert getattr(scalar_text, name) == getattr(exact, name)


def test_a_module_for_another_interface_says_what_to_do():
    code = built(SPECS[0].with_name("handoff.yaml")).replace(
        "built_for(2)", "built_for(1)"
    )
    with pytest.raises(ImportError, match="flowc build"):
        imported(code)


NAMES_OF_INTERFACE_1 = """
    Agent Budget Function Graph Hook Limits McpServer Provider Question Record Run Step
    Subworkflow TypedDict Workflow at defined field_of has_field keyword_match merge
    plain same text to_json vote
"""


@pytest.mark.parametrize("name", NAMES_OF_INTERFACE_1.split())
def test_a_module_of_the_first_release_says_what_to_do(name):
    with pytest.raises(ImportError, match="flowc build"):
        imported(f"from flowc_runtime import {name}, built_for\nbuilt_for(1)")


def test_a_demo_that_stops_early_has_a_sample_of_a_union():
    spec = """
        workflowType: Conditional
        task: Go.
        agents:
          - {name: Loop, output: {again: boolean, n: integer}}
          - {name: A, output: {a: string}}
          - {name: B, output: {b: integer}}
        orchestration:
          startAgent: Loop
          conditionalEdges:
            - from: Loop
              routes: [{when: Loop.again, to: Loop}, {when: Loop.n > 1, to: A}, {to: B}]
    """
    workflow = workflow_of(spec)
    assert workflow.run_sync(workflow.inputs(), demo=True).output.a == "[demo] a"

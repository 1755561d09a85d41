"""Each spec in mistakes/ with what is said of it. Of those in sound/, nothing is."""

import re
from pathlib import Path

import pytest

from flowc.project.rendering import as_text
from support.compiling import checked, workflow_of

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
INNER = """
    workflowType: Sequential
    inputs: {ticket: string, count: {type: integer, default: 1}}
    agents: [{name: Writer}]
    output: {reply: "{{ Writer }}"}
"""
TASKED = """
    inputs: {topic: {type: string, default: snow}}
    task: Write a poem on {{ inputs.topic }}.
    agents: [{name: Poet}]
"""


def cases(folder):
    paths = sorted((HERE / folder).glob("*.yaml"))
    return pytest.mark.parametrize(
        "spec", [p.read_text("utf-8") for p in paths], ids=[p.stem for p in paths]
    )


@cases("mistakes")
def test_mistake(spec, snapshot):
    _, problems = checked(spec, inner=INNER, tasked=TASKED)
    assert problems
    assert as_text(problems, colour=False) == snapshot


@cases("sound")
def test_no_false_alarm(spec):
    assert as_text(checked(spec, inner=INNER)[1], colour=False) == ""
    workflow = workflow_of(spec, inner=INNER)
    assert workflow.run_sync(workflow.inputs(), demo=True).status == "completed"


def test_a_sub_workflows_mistake_is_shown_once_in_its_own_file():
    steps = [{"name": name, "workflow": "inner.yaml"} for name in "AB"]
    spec = {
        "workflowType": "Sequential",
        "task": "t",
        "steps": steps,
        "output": "{{ B.x }}",
    }
    (problem,) = checked(spec, inner=INNER.replace("{{ Writer", "{{ Wrter"))[1]
    assert (problem.span.source.name, problem.code) == ("inner.yaml", "unknown-name")


def test_the_documented_codes_are_those_with_a_snapshot():
    snapshots = "".join(path.read_text("utf-8") for path in HERE.rglob("*.ambr"))
    shown = set(re.findall(r"(?:error|warning)\[([a-z-]+)\]", snapshots))
    page = (ROOT / "docs/reference/diagnostics.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)`", page, re.MULTILINE)) == shown

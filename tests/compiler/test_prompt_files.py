"""`{file: PATH}` for a template."""

import pytest

from flowc.project.building import build
from support.project import agent, graph

INPUTS = {"topic": "string"}
FILED = graph([agent("A", instructions={"file": "prompts/a.md"})], inputs=INPUTS)


@pytest.mark.parametrize(
    "inline, saved",
    [
        ("On {{ inputs.topic }}.", b"On {{ inputs.topic }}.\n"),
        ("One.\n{{ inputs.topic }}\n", b"\xef\xbb\xbfOne.\r\n{{ inputs.topic }}\r\n"),
    ],
)
def test_moving_a_prompt_to_a_file_changes_nothing_in_the_module(
    project, inline, saved
):
    project.flowc(
        "build",
        project.write(
            "job.yaml", graph([agent("A", instructions=inline)], inputs=INPUTS)
        ),
    )
    project.write("prompts/a.md", saved)
    project.flowc("build", project.write("job.yaml", FILED), "--check")
    project.write("prompts/a.md", b"Now " + saved)
    project.flowc("build", "job.yaml", "--check", code=1)


@pytest.mark.parametrize(
    "saved, place",
    [
        (b"One.\r\nOn {{ inputs.topc }}", "prompts/a.md:2:14: error[unknown-field]"),
        (b"One.\n{% if task %}", "prompts/a.md:2:1: error[template-syntax]"),
        (b"caf\xe9", "prompts/a.md:1:4: error[encoding]"),
        ("Hello".encode("utf-16-le"), "error[encoding]"),
        (b" \n", "error[empty-file]"),
    ],
)
def test_a_mistake_is_shown_where_it_stands(project, saved, place):
    project.write("prompts/a.md", saved)
    said = project.flowc("check", project.write("job.yaml", FILED), code=2).stderr
    assert place in said and "1 error" in said


def test_a_sub_workflows_prompt_is_watched_even_while_it_is_missing(project):
    project.write("lib/inner.yaml", FILED)
    step = {"name": "S", "workflow": "lib/inner.yaml", "with": {"topic": "x"}}
    spec, watched = (
        project.folder / project.write("job.yaml", graph([], steps=[step])),
        set(),
    )
    assert build(spec, spec.with_name("job_flow.py"), False, watched) == 2
    assert str(project.folder / "lib/prompts/a.md") in watched

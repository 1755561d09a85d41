import os

import pytest

GOOD = "workflowType: Sequential\nagents: [{name: A}]\n"
BAD = GOOD.replace("A}", "A, prompt: '{{ nobody }}'}")


def including(name):
    return f"workflowType: Sequential\nsteps:\n  - {{name: S, workflow: {name}}}\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.yaml", "task: 🎉é {{ inpts }}\nagents: [{name: A}]\n"),
        ("job.yaml", "agents: [{name: A}]\r\ntask: |\r\n  a\r\n  🎉 {{ inpts }}\r\n"),
        (
            "job.json",
            '{"task": "🎉\u2028\\n {{ inpts }}",\r\n"agents": [{"name": "A"}]}',
        ),
    ],
)
def test_range_code_and_hint(desk, mark, name, text):
    desk.open(mark + text, name)
    [problem] = desk.news()[name]
    assert desk.split(desk.text, problem.range)[1] == "inpts"
    assert problem.code == "unknown-name"
    assert problem.message.endswith("\nDid you mean `inputs`?")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.test.yaml", BAD),
        ("job.txt", BAD),
        ("package.json", '{"name": "agents", '),
        ("ci.yml", "jobs:\n  a:\n    steps: [{run: 'x\n"),
        ("azure-pipelines.yml", "steps:\n  - script: make\n"),
        ("pipeline.yml", "agents: {queue: big}\nsteps:\n  - command: make\n"),
    ],
)
def test_other_files_are_left_alone(desk, name, text):
    assert desk.offers(text + "‸", name) == {}
    assert desk.news() == {}


def test_a_spec_that_never_parsed(desk):
    desk.open('agents:\n  - name: "A\n')
    assert [problem.code for problem in desk.news()["job.yaml"]] == ["syntax"]


def test_cleared_when_closed_or_no_longer_a_spec(desk):
    for name in ("a.yaml", "b.yaml"):
        desk.open(BAD, name)
    assert all(desk.news().values())
    desk.editor.close(desk.uri("a.yaml"))
    desk.open("other: 1", "b.yaml")
    assert desk.news() == {"a.yaml": [], "b.yaml": []}
    assert desk.news() == {}


def test_includers_follow_a_sub_workflow(desk):
    (desk.folder / "middle.yaml").write_text(including("leaf.yaml"))
    (desk.folder / "leaf.yaml").write_text(GOOD)
    desk.open(including("middle.yaml"))
    desk.open(GOOD, "unrelated.yaml")
    assert desk.news() == {"job.yaml": [], "unrelated.yaml": []}

    desk.open(BAD, "leaf.yaml")
    news = desk.news()
    assert set(news) == {"job.yaml", "leaf.yaml"}
    [echo], [own] = news["job.yaml"], news["leaf.yaml"]
    assert desk.split(including("middle.yaml"), echo.range)[1] == "middle.yaml"
    assert echo.message == f"leaf.yaml:2: {own.message}"
    origin = echo.related_information[0].location
    assert (origin.uri, origin.range) == (desk.uri("leaf.yaml"), own.range)

    desk.editor.close(desk.uri("leaf.yaml"))
    assert desk.news() == {"job.yaml": [], "leaf.yaml": []}


def test_a_missing_sub_workflow_that_appears_on_disk(desk):
    desk.open(including("sub.yaml"))
    assert [problem.code for problem in desk.news()["job.yaml"]] == ["missing-file"]
    (desk.folder / "sub.yaml").write_text(GOOD)
    desk.editor.touch(desk.uri("sub.yaml"))
    assert desk.news() == {"job.yaml": []}


def test_a_pipe_is_not_read(desk):
    os.mkfifo(desk.folder / "sub.yaml")
    desk.open(including("sub.yaml"))
    assert "Not a file" in desk.news()["job.yaml"][0].message


def test_an_eval_file_is_checked_against_its_spec_as_it_is_typed(desk, tmp_path):
    (tmp_path / "job.yaml").write_text(GOOD)
    (tmp_path / "rows.csv").write_text("task,label\na,b\n")
    desk.open("data: rows.csv\nscores: {right: B == row.label}\n", "job.eval.yaml")
    [problem] = desk.news()["job.eval.yaml"]
    assert desk.split(desk.text, problem.range)[1] == "B"
    desk.open(GOOD.replace("name: A", "name: B"), "job.yaml")
    assert desk.news()["job.eval.yaml"] == []

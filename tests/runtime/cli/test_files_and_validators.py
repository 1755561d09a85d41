"""Files and validators in whole runs, as a user has them."""

import json
import sqlite3
from contextlib import closing

import pytest

from flowc_runtime import File, Store
from flowc_runtime.core.errors import SetupError
from flowc_runtime.serve.tools import WorkflowTool
from support.model_server import Say, in_turn
from support.project import agent, graph
from support.sample_files import LETTER, PNG, SCAN, TIFF

CODE = '''
    from flowc_runtime import File

    def stamp(scan):
        return File(scan.data + b"!", scan.media_type, "../stamped.png")

    def size(doc: dict):
        return len(doc["scan"].data)

    def look() -> File:
        """Looks."""
        return File.read("scan.png")

    def pay() -> str:
        """Pays."""
        return "paid"

    def check(answer, most=3):
        open("checks", "a").write("x")
        if answer.total == 0:
            return 1 / 0
        if answer.total > most:
            raise ValueError(f"the most is {most}")
        return answer.total > 0
'''
GATE = {"name": "Gate", "ask": "Go on?"}
READS = {"inputs": {"scan": "file"}}
READER = agent("A", attach=["inputs.scan"])


@pytest.fixture(autouse=True)
def files(project):
    project.write("scan.png", PNG)
    project.write("mine.py", CODE)


def sent(request, file):
    return json.dumps(request.body).count(file.base64)


def test_a_file_is_stored_once_and_a_resume_needs_no_original(project):
    stamp = {"name": "Stamp", "function": "mine:stamp", "output": "file"}
    stamp["with"] = {"scan": "{{ inputs.scan }}"}
    reader = agent("A", attach=["inputs.scan", "Stamp"])
    spec = graph(
        [reader],
        "Stamp>Gate Gate>A",
        steps=[stamp, GATE],
        start="Stamp",
        output="{{ Stamp }}",
        **READS,
    )
    project.run(spec, "--input", "scan=scan.png", "--run-id", "r", code=3)
    (project.folder / "scan.png").unlink()
    output = project.flowc("resume", "r", "--answer", "Gate=y", "--json").json["output"]
    stamped = File(PNG + b"!", "image/png", "../stamped.png")
    assert output == stamped.reference()
    assert (
        sent(project.model.requests[0], SCAN)
        == sent(project.model.requests[0], stamped)
        == 1
    )
    assert Store().files("r") == {SCAN.sha256: PNG, stamped.sha256: stamped.data}
    saved = project.flowc("runs", "--save-files", "r").stdout.strip()
    assert saved == "run-r-files/_stamped.png" and File.read(saved).data == stamped.data
    with closing(sqlite3.connect(".flowc/runs/r/run.sqlite")) as database:
        assert SCAN.base64[:40] not in "".join(database.iterdump())


def test_a_changed_file_is_a_changed_input(project):
    spec = graph([READER], "A>Gate", steps=[GATE], **READS)
    project.run(spec, "--input", "scan=scan.png", "--run-id", "r", code=3)
    project.flowc("resume", "r", "--input", "scan=scan.png", code=3)
    project.write("scan.png", PNG + b"!")
    again = ("resume", "r", "--input", "scan=scan.png")
    assert "inputs.scan was changed" in project.flowc(*again, code=2).stderr
    assert len(project.model.requests) == 1
    project.flowc(*again, "--allow-changes", code=3)
    assert sent(project.model.requests[1], File(PNG + b"!", "image/png"))


def test_a_tools_image_outlives_a_wait_for_approval(project):
    tooled = agent("A", plugins=["mine:look", "mine:pay"], approveTools=["pay"])
    project.model.script = in_turn(
        Say(calls=[("look", {})]), Say(calls=[("pay", {})]), "done"
    )
    project.run(graph([tooled]), "--run-id", "r", code=3)
    (project.folder / "scan.png").unlink()
    project.flowc("resume", "r", "--answer", "A.pay=approve")
    assert sent(project.model.requests[2], SCAN) == 1


@pytest.mark.parametrize("given", [["scan.png", "a.pdf"], ['["scan.png", "a.pdf"]']])
def test_each_item_of_a_sub_workflow_gets_its_own_file(project, given):
    project.write("a.pdf", LETTER.data)
    project.write("inner.yaml", graph([READER], **READS))
    each = {
        "name": "Each",
        "workflow": "inner.yaml",
        "forEach": "inputs.scans",
        "maxParallel": 1,
    }
    each["with"] = {"scan": "{{ item }}"}
    spec = graph([], steps=[each], inputs={"scans": ["file"]})
    project.run(spec, *(f"--input=scans={one}" for one in given))
    assert [(sent(r, SCAN), sent(r, LETTER)) for r in project.model.requests] == [
        (1, 0),
        (0, 1),
    ]
    project.write("fax.tiff", TIFF.data)
    refused = project.run(
        spec, "--input=scans=scan.png", "--input=scans=fax.tiff", code=2
    )
    assert "Each/A cannot attach it: fax.tiff" in refused.stderr
    assert len(project.model.requests) == 2


@pytest.mark.parametrize(
    "path, said",
    [
        ("nowhere.png", "input scan: cannot read nowhere.png: No such file"),
        ("mine.zip", "input scan: mine.zip is no image, PDF or UTF-8 text"),
        ("a.pdf", "a.pdf is a PDF, which Ollama cannot read"),
    ],
)
def test_a_bad_file_is_refused_before_any_call(project, path, said):
    project.write("mine.zip", b"PK\3\4\0")
    project.write("a.pdf", LETTER.data)
    ollama = {
        "OPENAI_BASE_URL": None,
        "OPENAI_API_KEY": None,
        "OLLAMA_HOST": project.model.root,
    }
    spec = graph(["First", READER], "First>A", **READS)
    assert (
        said in project.run(spec, "--input", f"scan={path}", code=2, env=ollama).stderr
    )
    assert not project.model.requests


def test_a_function_must_declare_the_file_that_it_gives(project):
    stamp = {
        "name": "Stamp",
        "function": "mine:stamp",
        "with": {"scan": "{{ inputs.scan }}"},
    }
    failed = project.run(
        graph([], steps=[stamp], **READS), "--input", "scan=scan.png", code=1
    )
    assert "with the type `file`" in failed.stderr


def test_in_a_handoff_the_next_agent_gets_its_files_and_the_tools(project):
    project.write("a.pdf", LETTER.data)
    team = [agent("B", plugins=["mine:look"]), READER]
    project.model.script = in_turn(
        Say(calls=[("look", {}), ("transfer_to_A", {})]), "done"
    )
    project.run(
        graph(team, "B>A", workflowType="Handoff", **READS), "--input", "scan=a.pdf"
    )
    assert [(sent(r, SCAN), sent(r, LETTER)) for r in project.model.requests] == [
        (0, 0),
        (1, 1),
    ]


def test_a_served_file_is_data_both_ways(project):
    workflow = project.module(
        graph([READER], output={"same": "{{ inputs.scan }}"}, **READS)
    ).workflow
    tool = WorkflowTool(workflow)
    assert "contentEncoding" in json.dumps(tool.definition.input_schema)
    for path_like in (
        "scan.png",
        SCAN.reference(),
        {"mediaType": "image/png", "data": "scan.png"},
    ):
        with pytest.raises(SetupError, match="scan: "):
            tool.read({"scan": path_like})
    inputs, _ = tool.read({"scan": SCAN.inline()})
    presented = tool.present(workflow.run_sync(inputs))
    assert presented.structured_content == {"same": SCAN.inline()}
    assert presented.content[-1].data == SCAN.base64


def validated(**more):
    check = {"use": "mine:check", "with": {"most": "{{ inputs.most }}"}}
    counter = agent("A", output={"total": "integer"}, validate=check, **more)
    inputs = {"most": {"type": "integer", "default": 5}}
    return graph(
        [counter], "A>Gate", steps=[GATE], inputs=inputs, output="{{ A.total }}"
    )


def test_a_validator_sends_answers_back_and_is_not_called_again_on_a_resume(project):
    project.model.script = in_turn({"total": 6}, {"total": -1}, {"total": 5})
    project.run(validated(), "--run-id", "r", code=3)
    assert "not valid: the most is 5" in project.model.requests[1].text
    assert "does not pass" in project.model.requests[2].text
    assert project.flowc("resume", "r", "--answer", "Gate=y").stdout == "5\n"
    assert project.read("checks") == "xxx" and len(project.model.requests) == 3


@pytest.mark.parametrize(
    "total, said, calls",
    [(0, "ZeroDivisionError", 1), (9, "after 2 repairs: the most is 5", 3)],
)
def test_once_a_validator_is_mended_a_resume_pays_nothing(project, total, said, calls):
    project.model.script = in_turn({"total": total})
    assert said in project.run(validated(), "--run-id", "r", code=1).stderr
    project.write("mine.py", "def check(answer, most): pass")
    project.flowc("resume", "r", code=3)
    assert len(project.model.requests) == calls


@pytest.mark.parametrize(
    "returned, code",
    [
        *((passing, 0) for passing in ("None", "True", "[]", "answer")),
        *((other, 1) for other in ("'too much'", "['too much']", "{'total': 5}")),
    ],
)
def test_a_complaint_that_a_validator_returns_is_no_pass(project, returned, code):
    project.write(
        "mine.py", f"def check(answer: dict[str, str | int], most): return {returned}"
    )
    project.model.script = in_turn({"total": 9})
    done = project.run(validated(), code=code or 3)
    assert ("raise ValueError" in done.stderr) == bool(code)


def test_a_validator_that_cannot_take_its_arguments_stops_the_run_at_once(project):
    project.write("mine.py", "def check(answer): pass")
    assert "(answer, most=…)" in project.run(validated(), code=2).stderr


def test_a_recorded_run_with_files_becomes_a_case(project):
    spec = graph([READER], output="{{ inputs.scan }}", **READS)
    project.run(spec, "--input", "scan=scan.png", "--run-id", "r")
    (project.folder / "scan.png").unlink()
    project.flowc("test", "job.yaml", "--from-run", "r")
    assert "scan: job.test.files/scan.png" in project.read("job.test.yaml")
    project.flowc("test", "job.yaml")
    project.write("job.test.files/scan.png", b"")
    assert "scan.png is damaged" in project.flowc("test", "job.yaml", code=2).stderr


def test_the_report_shows_a_picture_and_never_runs_a_file(project):
    project.write("a.html", "<script>alert(1)</script>")
    spec = graph([agent("A", attach=["inputs.scans"])], inputs={"scans": ["file"]})
    project.run(spec, "--input=scans=scan.png", "--input=scans=a.html", "--run-id=r")
    page = project.flowc("report", "r", "-o", "-").stdout
    assert f'<img src="data:image/png;base64,{SCAN.base64}" alt="scan.png">' in page
    assert "img-src data:" in page and "input scans, sent to A" in page
    assert "data:application/octet-stream;" in page and "alert(1)" not in page


def test_a_file_within_a_plain_mapping_is_a_file(project):
    size = {"name": "Size", "function": "mine:size", "with": {"doc": "{{ inputs }}"}}
    spec = graph([], steps=[size], **READS)
    assert project.output(spec, "--input", "scan=scan.png") == str(len(PNG))


@pytest.mark.parametrize(
    "given, output",
    [
        ({"url": "u", "page": "scan.png"}, "scan.png"),
        ({"sender": "s", "page": "scan.png"}, str(len(PNG))),
    ],
)
def test_a_path_is_read_only_in_the_variant_that_has_a_file(project, given, output):
    types = {
        "Link": {"properties": {"url": "string", "page": "string"}},
        "Fax": {"properties": {"sender": "string", "page": "file"}},
        "Source": {"oneOf": ["Link", "Fax"]},
    }
    said = "{{ inputs.x.page.size ~ '' if inputs.x is Fax else inputs.x.page }}"
    spec = graph(
        ["A"],
        types=types,
        inputs={"x": "Source"},
        output={"x": "{{ inputs.x }}", "said": said},
    )
    ran = project.run(spec, "--input", f"x={json.dumps(given)}", "--json")
    assert ran.json["output"]["said"] == output

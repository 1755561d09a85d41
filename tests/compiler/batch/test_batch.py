import csv
import io
import json
import re
import signal

import pytest

from support.model_server import Fail, Say
from support.project import agent, graph, speaker, wait_for
from support.terminal import Terminal

SORTER = agent("Sorter", output={"kind": {"enum": ["billing", "other"]}})
WRITER = agent("Writer", prompt="{{ Sorter.kind }}: {{ inputs.ticket }}")
TICKET = {"inputs": {"ticket": "string"}, "task": "{{ inputs.ticket }}"}
RESULT = {"kind": "{{ Sorter.kind }}", "reply": "{{ Writer }}"}
SPEC = graph([SORTER, WRITER], "Sorter>Writer", output=RESULT, **TICKET)
ECHO = graph("A", **TICKET)
SEND = """
def send(text):
    with open("sent", "a") as file:
        print(text, file=file)
    return "sent"
"""


def script(request):
    if "poison" in request.text:
        return Fail(400, "the cause")
    if speaker(request) == "Sorter":
        return {"kind": "billing" if "bill" in request.text else "other"}
    return request.text


@pytest.fixture(autouse=True)
def job(project):
    project.write("job.yaml", SPEC)
    project.model.script = script


def batch(
    project, data=None, *options, spec=None, out="out.jsonl", name="rows.csv", code=0
):
    if spec:
        project.write("job.yaml", spec)
    if data:
        project.write(name, data)
    project.model.requests.clear()
    project.said = project.flowc(
        "batch", "job.yaml", name, "-o", out, *options, code=code
    ).stderr
    return code == 2 or results(project, out)


def results(project, out="out.jsonl"):
    if out.endswith(".csv"):
        return list(
            csv.DictReader(io.StringIO(project.read(out).removeprefix("\ufeff")))
        )
    return [json.loads(line) for line in project.read(out).splitlines()]


def column(rows, name):
    return [row[name] for row in rows]


def sending(project, *agents, **root):
    project.write("mail.py", SEND)
    steps = [{"name": "Send", "function": "mail:send"}]
    return graph(agents or "A", "A>Send", steps=steps, **TICKET | root)


def test_each_row_has_its_cells_its_status_and_its_result(project):
    rows = batch(project, "id,Ticket\n007,bill\n2,poison\n", code=4)
    assert list(rows[0].items()) == [
        *[("id", "007"), ("Ticket", "bill"), ("status", "completed"), ("error", None)],
        *[("kind", "billing"), ("reply", "billing: bill")],
    ]
    assert (rows[1]["status"], rows[1]["kind"]) == ("failed", None)
    assert "the cause" in rows[1]["error"] and "rows.csv:3 failed" in project.said
    batch(project, "ticket\npoison\n", code=1)


def test_only_new_and_failed_rows_and_edited_steps_are_paid_for(project):
    batch(project, "ticket\nbill\npoison\nhello\n", code=4)
    rows = batch(project, "note,ticket\nx,hello\ny,new\nz,poison\nw,bill\n", code=4)
    assert column(rows, "reply") == [
        "other: hello",
        "other: new",
        None,
        "billing: bill",
    ]
    assert sorted(project.speakers) == ["Sorter", "Sorter", "Writer"]
    edited = SPEC | {"agents": [SORTER, WRITER | {"prompt": "Re: {{ inputs.ticket }}"}]}
    assert batch(project, "ticket\nbill\n", spec=edited)[0]["reply"] == "Re: bill"
    assert project.speakers == ["Writer"]
    batch(project, out="out.csv")
    assert not project.speakers


def test_an_edit_of_a_prompt_file_is_an_edit(project):
    spec = graph([agent("A", prompt={"file": "a.md"})], **TICKET)
    for words in ("first", "second"):
        project.write("a.md", words)
        assert batch(project, "ticket\na\n", spec=spec)[0]["output"] == words


def test_another_model_is_a_change_however_it_is_given(project):
    spec = graph([agent("A", modelId="${MODEL:-first}")], **TICKET)

    def models(*options):
        batch(project, "ticket\na\n", *options, spec=spec)
        return [request.body["model"] for request in project.model.requests]

    assert [models(), models("--model", "big"), models()] == [
        ["first"],
        ["big"],
        ["first"],
    ]
    project.write(".env", "MODEL=second")
    assert models() == ["second"]


def test_a_row_acts_once_whatever_happens_to_columns_and_inputs(project):
    spec = sending(project)
    batch(project, "id,ticket,lang\n1,a,en\n2,a,en\n", spec=spec)
    assert project.read("sent").split() == ["a", "a"]
    spec["inputs"] = {"ticket": "string", "lang": "string"}
    batch(project, "id,ticket,lang\n2,a,en\n1,a,en\n", spec=spec)
    batch(project, "ticket,lang,note\na,en,x\na,en,y\nb,en,z\n")
    assert project.read("sent").split() == ["a", "a", "b"]


def test_a_row_acts_once_when_an_input_and_its_column_change_together(project):
    def run(data, task="ticket"):
        inputs = dict.fromkeys(data.split()[0].split(","), "string")
        spec = sending(project, inputs=inputs, task=f"{{{{ inputs.{task} }}}}")
        batch(project, data, spec=spec)
        return sorted(project.read("sent").split()), len(project.speakers)

    assert run("ticket\na\na\nb\n") == (["a", "a", "b"], 3)
    assert run("ticket,lang\nb,en\nc,en\na,fr\na,de\n") == (["a", "a", "b", "c"], 1)
    assert run("ticket,tone\nc,dry\na,dry\n") == (["a", "a", "b", "c"], 0)
    assert run("ticket\nb\nc\n") == (["a", "a", "b", "c"], 0)
    assert run("text\nb\nd\n", "text") == (["a", "a", "b", "c", "d"], 1)


def test_another_spelling_of_a_value_makes_no_other_row(project):
    inputs = {"sum": "decimal", "due": "date", "tags": {"items": "string"}}
    task = "{{ inputs.sum }}/{{ inputs.due }}/{{ inputs.tags | join }}"
    spec = sending(project, inputs=inputs, task=task)
    batch(project, 'sum,due,tags\n1200.50,2026-03-31,"[""a"",""b""]"\n', spec=spec)
    rows = batch(project, 'sum;due;tags\n1.200,5;31.3.2026;["a", "b"]\n')
    assert (rows[0]["sum"], rows[0]["status"]) == ("1.200,5", "completed")
    assert project.read("sent").split() == ["1200.50/2026-03-31/ab"]
    assert not project.speakers


def test_text_is_quoted_where_a_spreadsheet_might_split_it(project):
    batch(project, 'ticket\n"a;=1+1"\n"b\t=2"\n', spec=ECHO, out="out.csv")
    assert project.read("out.csv").splitlines()[1:] == [
        '"a;=1+1","completed","","a;=1+1"',
        '"b\t=2","completed","","b\t=2"',
    ]


def test_an_edit_that_would_drop_a_commitment_refuses_that_row_alone(project):
    batch(project, "ticket\na\n", spec=sending(project))
    edited = sending(project, agent("A", prompt="new {{ inputs.ticket }}"))
    old, new = batch(project, "ticket\na\nb\n", spec=edited, code=4)
    assert (old["status"], new["status"]) == ("refused", "completed")
    assert 'mail:send("a")' in old["error"] and "--dry-run" not in old["error"]
    assert project.read("sent").splitlines() == ["a", "new b"]
    batch(project, None, "--allow-changes")
    assert project.read("sent").splitlines() == ["a", "new b", "new a"]


def test_a_waiting_row_says_how_to_answer_and_any_row_has_a_report(project):
    gate = {"name": "Gate", "ask": "Send {{ A }}?", "choices": ["send", "drop"]}
    spec = graph("A", "A>Gate", steps=[gate], **TICKET)
    _, second = batch(project, "ticket\na\nb\n", spec=spec, code=1)
    assert second["status"] == "waiting" and "Send b?" in second["error"]
    (listed,) = project.flowc("runs", "--json").json
    assert listed["status"] == "waiting" and listed["usage"]["modelCalls"] == 2
    assert "2 waiting in out.jsonl" in project.flowc("runs").stdout
    (row_id,) = re.findall(r"flowc resume (\S+) --answer", second["error"])
    by_line = f"{listed['runId']}:3"
    assert (
        row_id
        in project.flowc("resume", by_line, "--answer", "Gate=send", code=2).stderr
    )
    assert project.flowc("resume", row_id, "--answer", "Gate=send").stdout == "send\n"
    assert column(batch(project, code=4), "output") == [None, "send"]
    assert not project.speakers
    assert "Send b?" in project.flowc("report", by_line, "-o", "-").stdout
    assert project.flowc("report", by_line).stdout == f"run-{listed['runId']}-3.html\n"
    assert "is a batch" in project.flowc("resume", listed["runId"], code=2).stderr
    project.flowc("runs", "--delete", row_id, code=2)
    project.flowc("runs", "--delete", listed["runId"])
    assert row_id not in batch(project, code=1)[1]["error"]


def test_a_row_with_warnings_is_not_clean(project):
    project.model.script = lambda request: Say("cut", finish="length")
    spec = graph([agent("A", maxOutputTokens=5)], **TICKET)
    for _ in range(2):
        (row,) = batch(project, "ticket\na\n", "-q", spec=spec)
        assert row["status"] == "completed" and row["error"].startswith("warning: ")
        assert "1 with warnings" in project.said


def test_each_row_has_its_own_plugin(project):
    plugin = """
    class Tally:
        count = 0

        def add(self) -> int:
            self.count += 1
            return self.count
    """
    project.write("tally.py", plugin)
    project.model.script = lambda r: (
        r.results[0] if r.results else Say(calls=[("add", {})])
    )
    spec = graph([agent("A", plugins=["tally:Tally"])], **TICKET)
    assert column(batch(project, "ticket\na\nb\nc\n", spec=spec), "output") == ["1"] * 3


def test_cells_fill_typed_inputs(project):
    inputs = {
        "unit price": "number",
        "tags": ["string"],
        "n": {"type": "integer", "default": 7},
    }
    spec = graph("A", inputs=inputs, task="{{ inputs | tojson }}")
    data = 'Unit_Price;labels;n\n1.234,5;"[""a""]";\n'
    (row,) = batch(project, data, "--map", "tags=Labels", spec=spec)
    assert json.loads(row["output"]) == {"unit price": 1234.5, "tags": ["a"], "n": 7}
    batch(project, '{"unitPrice": 1.50, "tags": [], "more": null}\n', name="rows.jsonl")
    assert project.read("out.jsonl").startswith(
        '{"unitPrice": 1.50, "tags": [], "more": null,'
    )


def test_cells_fill_dates_decimals_and_inputs_that_may_be_null(project):
    inputs = {"due": "date?", "sum": "decimal", "parts": ["decimal"]}
    result = {name: f"{{{{ inputs.{name} }}}}" for name in inputs}
    spec = graph("A", inputs=inputs, output=result)
    data = "due;sum;parts\n31.03.2026;1.234,50;[0.10000000000000000001]\n;2;[]\n"
    first, second = batch(project, data, spec=spec)
    assert [first[f"output.{name}"] for name in inputs] == [
        *("2026-03-31", "1234.50", ["0.10000000000000000001"])
    ]
    assert (first["sum"], second["output.due"]) == ("1.234,50", None)


def test_a_cell_names_a_file_beside_the_data_and_a_new_content_is_a_change(project):
    spec = graph([agent("A", attach=["inputs.note"])], inputs={"note": "file"})
    name = "data/rows.csv"
    project.model.script = lambda request: f"Read: {request.messages[-1]}"
    batch(project, "note\na.txt\n", spec=spec, name=name, code=2)
    assert "rows.csv:2: cannot read a.txt" in project.said
    for content, calls in (("first", 1), ("first", 0), ("second", 1)):
        project.write("data/a.txt", content)
        assert content in batch(project, name=name)[0]["output"]
        assert len(project.speakers) == calls


def test_a_column_gives_the_task_of_a_spec_without_inputs(project):
    assert batch(project, "task\nhello\n", spec=graph("A"))[0]["output"] == "hello"
    batch(project, "text\nhello\n", code=2)
    assert "--map task=COLUMN" in project.said


def test_every_bad_row_is_named_before_any_call(project):
    spec = graph(
        "A", inputs={"n": {"type": "integer", "maximum": 9}}, task="{{ inputs.n }}"
    )
    batch(project, "id,n\n1,1\n2,many\n3,10\n4,\n", spec=spec, code=2)
    assert re.findall(r"rows.csv:(\d): n:", project.said) == ["3", "4", "5"]
    assert not project.speakers and not (project.folder / ".flowc").exists()
    assert len(batch(project, None, "--limit", "1")) == 1


def test_names_do_not_clash_and_no_text_becomes_a_formula(project):
    data = "ticket,status,Output,=x\n=1+1,-5,@a, +b\n"
    assert batch(project, data, spec=ECHO, out="out.csv") == [
        {"ticket": "'=1+1", "status": "-5", "Output": "'@a", "'=x": "' +b"}
        | {"output.status": "completed", "error": "", "output.output": "'=1+1"}
    ]


def test_out_is_never_what_the_batch_reads(project):
    project.write("rows.csv", "ticket\na\n")
    (project.folder / "link.csv").symlink_to("rows.csv")
    (project.folder / "spec.csv").symlink_to("job.yaml")
    for out in ("rows.csv", "link.csv", "spec.csv", "job.yaml", "rows.csv/out.csv"):
        batch(project, out=out, code=2)
    assert project.read("rows.csv") == "ticket\na\n" and not project.speakers


def test_max_cost_stops_before_it_is_passed_and_the_next_command_goes_on(project):
    data = "ticket\n" + "".join(f"row {n}\n" for n in range(9))
    spec = graph([agent("A", modelId="own")], **TICKET)
    batch(project, data, "--max-cost", "1", spec=spec, code=2)
    assert "--max-cost needs the price of own" in project.said
    spec["prices"] = {"own": {"input": 0, "output": 10_000}}  # 10 cents a call
    rows = batch(project, data, "--max-cost", "0.55", spec=spec, code=4)
    assert column(rows, "status") == ["completed"] * 5 + ["pending"] * 4
    batch(project, data, "--max-cost", "0.55")
    assert len(project.speakers) == 4


def test_max_cost_also_stops_within_a_row(project):
    spec = SPEC | {
        "defaults": {"modelId": "own"},
        "prices": {"own": {"input": 0, "output": 10_000}},
    }
    (row,) = batch(project, "ticket\na\n", "--max-cost", "0.05", spec=spec, code=1)
    assert (row["status"], project.speakers) == ("pending", ["Sorter"])
    batch(project)
    assert project.speakers == ["Writer"]


def test_a_demo_calls_and_records_nothing(project):
    assert "[demo]" in batch(project, "ticket\na\n", "--demo")[0]["reply"]
    assert not project.speakers and not (project.folder / ".flowc").exists()


def test_ctrl_c_keeps_every_result_and_a_second_batch_is_refused(project):
    batch(project, "ticket\nold\n", spec=ECHO)
    project.write("rows.csv", "ticket\nquick\nslow\nlater\nold\n")
    project.model.script = lambda r: Say("done", delay=60 * ("slow" in r.text))
    command = "batch", "job.yaml", "rows.csv", "-o", "out.jsonl", "--parallel", "1"
    terminal = Terminal(project, "flowc", *command)
    terminal.expect("1/4 rows · 0 failed")
    wait_for(lambda: len(project.model.requests) == 3)
    assert "in use" in project.flowc(*command, code=2).stderr
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == 130
    assert column(results(project), "output") == ["done", None, None, "old"]
    assert column(results(project), "status")[1:3] == ["pending"] * 2

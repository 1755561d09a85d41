import html
import os
import re
import shutil
import subprocess

import pytest

from support.model_server import Fail, ModelServer, Say
from support.project import agent, graph, speaker

KINDS = {"kind": {"enum": ["billing", "other"]}}
SORTER = agent("Sorter", output=KINDS)
WRITER = agent("Writer", prompt="{{ Sorter.kind }}: {{ inputs.ticket }}")
TICKET = {"inputs": {"ticket": "string"}, "task": "{{ inputs.ticket }}"}
SPEC = graph([SORTER, WRITER], "Sorter>Writer", **TICKET)
ROWS = "ticket,label\nbill,billing\nbill me,billing\ncharge,billing\nhello,other\n"
RIGHT = {"right": "Sorter.kind == row.label"}
TERSE = {
    "terse": {"agents": {"Writer": {"instructions": "You are <Writer>. Be brief."}}}
}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def script(request):
    if "poison" in request.text:
        return Fail(400, "the cause")
    if request.body["model"] == "judge":
        refuses = "hello" in request.text
        return (
            "no idea"
            if refuses
            else {"reason": "why", "verdict": "bill" in request.text}
        )
    if speaker(request) != "Sorter":
        return request.text
    if "garble" in request.text:
        return "garbled"
    is_billing = "bill" in request.text and request.body["model"] != "small"
    return {"kind": "billing" if is_billing else "other"}


def evaluate(project, *options, spec=SPEC, rows=ROWS, code=0, **keys):
    project.model.script = keys.pop("script", script)
    project.write("job.yaml", spec)
    project.write("rows.csv", rows)
    project.write("job.eval.yaml", {"data": "rows.csv", "scores": RIGHT} | keys)
    project.model.requests.clear()
    done = project.flowc("eval", "job.yaml", "--json", *options, code=code)
    project.said = done.stderr
    return done.json["variants"] if done.stdout else None


def means(variant):
    return {name: score["mean"] for name, score in variant["scores"].items()}


def test_scores_differences_and_what_is_required(project):
    found = evaluate(
        project, variants={"small": {"model": "small"}}, require={"right": 0.75}
    )
    assert found["base"]["scores"]["right"] == pytest.approx(
        {"mean": 0.75, "low": 0.1941, "high": 0.9937}, abs=1e-4
    )
    assert found["small"]["differences"]["right"]["mean"] == -0.5
    table = " ".join(project.flowc("eval", "job.eval.yaml").stdout.split())
    assert (
        "right small 0.250 0.006 to 0.806 -0.500" in table
        and "could be chance" in table
    )
    evaluate(project, require={"right": 0.8}, code=1)
    assert "right is 0.75, and 0.8 is required" in project.said
    assert len(project.flowc("runs", "--json").json) == 1


def test_each_reply_is_paid_for_once(project):
    found = evaluate(project, variants=TERSE)
    assert sorted(project.speakers) == ["Sorter"] * 4 + ["Writer"] * 8
    assert [each["usage"]["modelCalls"] for each in found.values()] == [8, 8]
    assert evaluate(project, variants=TERSE) == found and not project.speakers
    promoted = [SORTER, WRITER | TERSE["terse"]["agents"]["Writer"]]
    relabelled = ROWS.replace("charge,billing", "charge,Other")
    found = evaluate(project, spec=SPEC | {"agents": promoted}, rows=relabelled)
    assert means(found["base"]) == {"right": 1} and not project.speakers
    # The same kinds come back, so both Writers are asked what they were asked before.
    edited = SPEC | {"agents": [SORTER | {"temperature": 0}, WRITER]}
    evaluate(project, spec=edited, variants=TERSE)
    assert project.speakers == ["Sorter"] * 4
    priced = SPEC | {"prices": {"gpt-6.1-terra": {"input": 0, "output": 10_000}}}
    assert evaluate(project, spec=priced)["base"]["usage"]["costUsd"] == 0.8
    assert not project.speakers


def test_another_server_with_the_same_model_name_is_really_measured(project):
    assert means(evaluate(project)["base"]) == {"right": 0.75}
    with ModelServer(lambda request: {"kind": "other"}) as other:
        os.environ["OPENAI_BASE_URL"] = other.url
        assert means(evaluate(project)["base"]) == {"right": 0.25}


def test_a_variant_of_the_budget_is_really_measured(project):
    evaluate(project, variants={"tight": {"contextBudget": {"maxInputTokens": 5000}}})
    assert len(project.speakers) == 16


def test_repeats_are_new_samples_but_no_further_rows(project):
    once = evaluate(project)["base"]
    thrice = evaluate(project, "--repeat", "3")["base"]
    assert len(project.speakers) == 16
    assert (thrice["rows"], thrice["scores"]) == (4, once["scores"])


def test_a_limit_takes_the_same_rows_in_any_order(project):
    lines = [f"row {n},other\n" for n in range(20)]
    evaluate(project, "--limit", "4", rows="ticket,label\n" + "".join(lines))
    asked = {r.text for r in project.model.requests if speaker(r) == "Sorter"}
    assert len(asked) == 4 and asked != {f"row {n}" for n in range(4)}
    evaluate(project, "--limit", "4", rows="ticket,label\n" + "".join(lines[::-1]))
    assert not project.speakers


def test_a_bad_reply_stands_and_a_call_without_one_is_tried_again(project):
    rows = "ticket,label\nbill,billing\ngarble,other\npoison,other\n"
    for _ in range(2):
        base = evaluate(project, rows=rows)["base"]
        assert (base["failed"], means(base)) == (2, {"right": 1 / 3})
    assert [request.text for request in project.model.requests] == ["poison"]


def test_a_label_takes_the_type_of_what_it_is_compared_with(project):
    fields = KINDS | {"urgent": "boolean", "total": "number"}
    answer = {"kind": "other", "urgent": True, "total": 2.5}
    scores = {
        "urgent": "A.urgent == row.is_urgent",
        "error": "A.total - row.total",
        "among": "A.kind in row.kinds",
        "guarded": "row.most is not defined or A.total <= row.most",
        "text": "row.ticket == inputs.ticket",
    }
    rows = (
        'ticket;Is urgent;total;kinds;most\n007;Yes;1,5;"[""other""]";\nb;0;-2;[];2\n'
    )
    spec = graph([agent("A", output=fields)], **TICKET)
    found = evaluate(
        project, spec=spec, rows=rows, scores=scores, script=lambda _: answer
    )
    expected = {"urgent": 0.5, "error": 2.75, "among": 0.5, "guarded": 0.5, "text": 1}
    assert means(found["base"]) == expected
    bad = rows + 'c;maybe;1;[];\nd;no;;[];\ne;no;1;"[""oter""]";\n'
    evaluate(project, spec=spec, rows=bad, scores=scores, code=2)
    assert re.findall(r"rows.csv:(\d)", project.said) == ["4", "5", "6"]


def test_long_integers_and_padded_text_are_compared_as_they_are_meant(project):
    fields = {"id": "integer", "city": "string", "sizes": {"items": "integer"}}
    spec = graph([agent("A", output=fields)], **TICKET)
    how = {
        "spec": spec,
        "script": lambda _: {"id": 2**53 + 1, "city": "Oslo", "sizes": []},
    }
    scores = {
        "id": "A.id == row.id",
        "near": "A.id == row.near",
        "either": "A.id in [row.near, row.id]",
        "city": "A.city == row.city",
        "most": "A.sizes | max",
    }
    rows = f"ticket,id,near,city\na,{2**53 + 1},{2**53}, Oslo\u00a0\n"
    found = means(evaluate(project, rows=rows, scores=scores, **how)["base"])
    assert found == {"id": 1, "near": 0, "either": 1, "city": 1, "most": 0}


@pytest.mark.parametrize(
    ("score", "label", "cause"),
    [
        ("output == row.label", "", "it is empty"),
        ("row.label in output", "", "it is empty"),
        ("Sorter.kind in [row.label, 'other']", "biling", "billing"),
    ],
)
def test_a_label_that_would_skew_the_score_is_refused(project, score, label, cause):
    rows = f"ticket,label\nbill,{label}\n"
    evaluate(project, rows=rows, scores={"right": score}, code=2)
    assert "rows.csv:2" in project.said and cause in project.said
    assert not project.model.requests


def test_a_call_without_a_reply_is_tried_again_even_if_the_run_went_on(project):
    writer = WRITER | {"continueOnError": True}
    spec = SPEC | {"agents": [SORTER, writer], "output": "{{ Writer | default('') }}"}
    how = {"spec": spec, "scores": {"wrote": "output != ''"}}

    def outage(request):
        return Fail(400) if speaker(request) == "Writer" else script(request)

    assert means(evaluate(project, script=outage, **how)["base"]) == {"wrote": 0}
    assert means(evaluate(project, **how)["base"]) == {"wrote": 1}
    assert project.speakers == ["Writer"] * 4


def test_a_sample_without_a_score_does_not_help_to_meet_what_is_required(project):
    project.write(
        "flaky.py", "left = [1]\ndef score(output, row):\n    return left.pop()"
    )
    how = {"scores": {"s": {"function": "flaky:score"}}, "require": {"s": 0.9}}
    evaluate(project, "--repeat", "2", rows="ticket\nbill\n", code=1, **how)
    assert "not shown to reach 0.9" in project.said


def test_a_judge_or_function_that_fails_gives_no_score(project):
    metric = """
    def length(output, row):
        return {"bill": 1, "bill me": 0.5, "charge": None}[row["ticket"]]
    """
    project.write("metrics.py", metric)
    scores = {
        "polite": {"judge": "Polite? {{ output }}", "modelId": "judge"},
        "length": {"function": "metrics:length"},
    }
    found = evaluate(project, scores=scores, variants=TERSE)
    assert means(found["base"]) == {"polite": 2 / 3, "length": 0.75}
    assert found["base"]["unscored"] == {"polite": 1, "length": 2}
    assert "line 5: the judge failed" in project.said and "no boolean" in project.said
    asked = [r.text for r in project.model.requests if r.body["model"] == "judge"]
    assert asked.count("Polite? billing: bill") == 1
    evaluate(project, scores=scores, require={"polite": 0.6}, code=1)
    assert "no value for 1 of 4 rows" in project.said


def test_rows_with_warnings_are_counted(project):
    spec = graph([agent("A", maxOutputTokens=5)], **TICKET)
    cut = lambda request: Say("cut", finish="length")
    found = evaluate(project, spec=spec, scores={"n": "output | length"}, script=cut)
    assert found["base"]["withWarnings"] == 4 and "4 rows had warnings" in project.said


def test_acting_functions_and_tools_must_be_named_wherever_they_are(project):
    code = """
    def send(text: str) -> str:
        open("sent", "a").write("x")
        return "sent"
    """
    project.write("mail.py", code)
    step = {"name": "Send", "function": "mail:send"}
    inner = graph([agent("Clerk", plugins=["mail:send"])], "Clerk>Send", steps=[step])
    project.write("inner.yaml", {key: inner[key] for key in inner.keys() - {"task"}})
    steps = [{"name": "Inner", "workflow": "inner.yaml"}]
    spec = graph([SORTER], "Sorter>Inner", steps=steps, **TICKET)
    evaluate(project, spec=spec, code=2)
    assert "`Inner/Send` may act" in project.said
    evaluate(project, spec=spec, call=["Send"], code=2)
    assert "`Clerk.send` may act" in project.said
    assert not project.speakers and not (project.folder / "sent").exists()
    for call in (["Send", "send"], ["Inner"], ["mail:send"]):
        evaluate(project, spec=spec, call=call)
    assert project.read("sent") == "xxxx"


def test_a_delegates_tool_must_be_named_too(project):
    project.write("mail.py", "def send(text: str) -> str:\n    return 'sent'\n")
    agents = [agent("Boss", delegates=["Clerk"]), agent("Clerk", plugins=["mail:send"])]
    calls = {"Boss": ("ask_Clerk", {"request": "go"}), "Clerk": ("send", {"text": "a"})}
    how = {
        "spec": graph(agents, **TICKET),
        "scores": {"sent": 'output == "sent"'},
        "script": lambda r: (
            r.results[0] if r.results else Say(calls=[calls[speaker(r)]])
        ),
    }
    evaluate(project, call=["Boss"], code=2, **how)
    assert "`Clerk.send` may act" in project.said
    assert means(evaluate(project, call=["Clerk.send"], **how)["base"]) == {"sent": 1}


def test_dates_decimals_and_labels_that_may_be_empty(project):
    spec = graph([agent("A", output={"due": "date?", "sum": "decimal"})], **TICKET)
    scores = {
        "sum": "A.sum == row.sum",
        "due": "A.due is defined and row.due is defined and A.due <= row.due",
    }
    rows = "ticket;sum;due\na;1,5;01.02.2026\nb;1,51;\n"
    answer = {"due": "2026-01-20", "sum": "1.50"}
    how = {"spec": spec, "scores": scores, "rows": rows, "script": lambda _: answer}
    evaluate(project, code=2, **how)
    assert "`dateOrder: dmy`" in project.said
    found = evaluate(project, dateOrder="dmy", **how)
    assert means(found["base"]) == {"sum": 0.5, "due": 0.5}


def test_a_step_that_a_return_may_skip_needs_a_guard(project):
    routes = [{"when": 'Sorter.kind == "other"', "to": "Skip"}, {"to": "Writer"}]
    steps, branches = [{"name": "Skip", "return": "no"}], [
        {"from": "Sorter", "routes": routes}
    ]
    spec = graph([SORTER, WRITER], steps=steps, branches=branches, **TICKET)
    evaluate(project, spec=spec, scores={"wrote": '"bill" in Writer'}, code=2)
    assert "maybe-undefined" in project.said
    found = evaluate(project, spec=spec, scores=RIGHT | {"wrote": "Writer is defined"})
    assert means(found["base"]) == {"right": 0.75, "wrote": 0.5}
    assert "warning" not in project.said


def test_a_demo_calls_and_records_nothing(project):
    scores = RIGHT | {"polite": {"judge": "Polite? {{ output }}"}}
    found = evaluate(
        project, "--demo", "--html", "a.html", scores=scores, require={"right": 1}
    )
    assert means(found["base"]) == {"right": 0.75, "polite": 1}
    assert not project.speakers and not (project.folder / ".flowc").exists()
    assert "This is a demo" in project.read("a.html")


def test_an_edit_of_a_function_reaches_the_scores(project):
    steps = [{"name": "Tidy", "function": "tidy:tidy", "readOnly": True}]
    spec = graph([SORTER], "Sorter>Tidy", steps=steps, **TICKET)
    for result, mean in (("'other'", 0.25), ("answer.kind", 0.75)):
        project.write("tidy.py", f"def tidy(answer):\n    return {result}\n")
        found = evaluate(project, spec=spec, scores={"right": "output == row.label"})
        assert means(found["base"]) == {"right": mean}
    assert not project.speakers


def test_questions_get_the_files_answers(project):
    gate = {"name": "Gate", "ask": "Send?", "choices": ["send", "drop"]}
    spec = graph([SORTER], "Sorter>Gate", steps=[gate], **TICKET)
    scores = {"sent": 'Gate == "send"'}
    assert evaluate(project, spec=spec, scores=scores)["base"]["failed"] == 4
    for answer, mean in (("send", 1), ("drop", 0)):
        found = evaluate(project, spec=spec, scores=scores, answers={"Gate": answer})
        assert means(found["base"]) == {"sent": mean} and not project.speakers


def test_max_cost_gives_no_scores_for_some_of_the_rows(project):
    priced = SPEC | {"prices": {"gpt-6.1-terra": {"input": 0, "output": 10_000}}}
    assert evaluate(project, "--max-cost", "0.5", spec=priced, code=4) is None
    assert "2 of 4 rows done" in project.said


def test_the_page_has_the_matrix_the_changes_and_the_worst_rows(project):
    evaluate(project, "--html", "page.html", variants={"small": {"model": "small"}})
    page = project.read("page.html")
    words = " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())
    assert "answers across billing other billing 2 1 other 0 1" in words
    assert "Changed from base to small 2 rows line 2 bill right 1 → 0" in words
    assert "The worst rows of base 1 row line 4 charge" in words
    assert "Writer given other: charge gave other: charge" in words
    run_id = re.findall(r"flowc report ([\w.-]+)", words)[0]
    assert "billing: bill" in project.flowc("report", run_id, "-o", "-").stdout
    assert (
        "evaluation"
        in project.flowc("resume", run_id, "--rerun", "Writer", code=2).stderr
    )
    evaluate(project, "--html", "rows.csv", code=2)
    assert project.read("rows.csv") == ROWS


@pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")
def test_in_a_browser_text_stays_text_and_the_style_is_admitted(project):
    markup = "</pre></svg><img src=x onerror=document.body.remove()><script>1"
    rows = f"ticket,label,{markup}\n{markup},billing,x\n"
    scores, variants = {markup: RIGHT["right"]}, {markup: {"model": "small"}}
    evaluate(
        project, "--html", "page.html", rows=rows, scores=scores, variants=variants
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-sync", f"--user-data-dir={project.folder / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    address = (project.folder / "page.html").as_uri()
    done = subprocess.run(
        [CHROMIUM, *flags, "--enable-logging=stderr", "--dump-dom", address],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )
    assert f"<pre>{html.escape(markup)}</pre>" in done.stdout
    assert not re.search("<img|<script", re.sub(r'aria-label="[^"]*"', "", done.stdout))
    assert ":CONSOLE" not in done.stderr


def test_a_step_named_row_is_not_taken_for_the_labels(project):
    spec = graph([agent("row", output=KINDS)], "row>$end", **TICKET)
    found = evaluate(
        project,
        spec=spec,
        rows="ticket,kind\na,billing\nb,other\n",
        scores={"right": 'steps["row"].kind == row.kind'},
        script=lambda request: {"kind": "other"},
    )
    assert means(found["base"]) == {"right": 0.5}


def test_scores_and_judges_may_loop_over_a_list(project):
    asked = []

    def tagging(request):
        if request.body["model"] != "judge":
            return {"tags": [{"name": "billing"}, {"name": "late"}]}
        asked.append(request.text)
        return {"reason": "why", "verdict": True}

    tags = {"tags": [{"properties": {"name": "string"}}]}
    question = (
        "{% for read in output.tags %}{{ loop.index }}={{ read.name }};{% endfor %}"
    )
    found = evaluate(
        project,
        spec=graph([agent("Tagger", output=tags)], "Tagger>$end", **TICKET),
        scores={
            "tagged": 'row.label in output.tags | map(attribute="name")',
            "judged": {"judge": question, "modelId": "judge"},
        },
        script=tagging,
    )
    assert means(found["base"]) == {"tagged": 0.75, "judged": 1}
    assert asked and all("1=billing;2=late;" in text for text in asked)

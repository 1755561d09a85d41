import html
import re
import shlex

import pytest

from flowc_runtime.durable.store import Store
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, agent, graph, speaker
from support.reports import copy_first_releases_runs, nodes, report, words
from support.sample_specs import BUG, MAGENTIC, ROUTED, each_item, ledger


def test_the_graph_marks_the_path_taken(project):
    page = report(project, ROUTED, BUG, "fixed", "written")
    ran = dict.fromkeys(["Sort", "Fix", "Write"], "completed")
    assert nodes(page) == ran | {"Plan": "idle", "start": "end", "end": "end"}
    assert page.count('class="edge taken"') == 4
    assert page.count('class="edge idle"') == 2
    assert 'Route to Fix true Sort.kind == "bug"' in words(page)


@pytest.mark.parametrize(
    "now, note",
    [
        (None, "was not found"),
        ("agents: [", "no longer fits"),
        (graph("AB", "A>B"), "no longer fits"),
        (graph(["Sort", "Write", "Fix"], "Sort>Write Write>Fix"), "no longer fits"),
        (ROUTED | {"task": "another"}, "saved after this run"),
    ],
)
def test_the_spec_may_have_gone_or_changed(project, now, note):
    report(project, ROUTED, BUG, "fixed", "written")
    (project.folder / "job.yaml").unlink()
    if now:
        project.write("job.yaml", now)
    page = report(project)
    assert note in page and "Route to" not in page and "You are <Fix>." in words(page)
    assert nodes(page)["Fix"] == "completed"
    assert page.count('class="edge taken"') == 4


def test_a_run_of_the_module_finds_its_spec(project):
    project.model.script = in_turn(BUG, "fixed", "written")
    module = project.module(ROUTED)
    module.workflow.run_sync(module.Inputs(), store=Store(), run_id="r1")
    assert nodes(report(project))["Plan"] == "idle"


def test_a_step_tells_of_its_calls_tools_trimming_and_faults(project):
    project.write("own.py", "def find(query: str) -> str: return 'long ' * 500")
    finder = agent("A", plugins=["own:find"], retries=1, prompt="the prompt")
    spec = graph([finder], contextBudget={"maxToolResultTokens": 50})
    call = Say("Looking.", [("find", {"query": "q"})], reasoning="Hmm.", usage=(7, 3))
    said = words(report(project, spec, Fail(400, "no luck"), call, f"it is {API_KEY}"))
    for part in (
        "User the prompt",
        "no luck",
        "was tried again",
        "7 in, 3 out",
        "Reasoning Hmm. Reply Looking.",
        'Arguments {"query": "q"} Result long long',
        "1 message cut short",
        "Tokens: 27 in, 13 out",
        "Answer it is ***",
    ):
        assert part in said
    assert API_KEY not in said


def test_a_failed_run_opens_at_its_failure_and_shows_the_overlap(project):
    replies = {"A": "a", "B": Say("b", delay=1), "C": Fail(400, "no luck")}
    spec = graph("ABCD", "A>B A>C B>D C>D")
    page = report(project, spec, lambda request: replies[speaker(request)], code=1)
    assert [nodes(page)[name] for name in "BCD"] == ["stopped", "failed", "idle"]
    assert re.findall(r'step (\w+)" open', page) == ["failed"]
    assert "Go to C" in page and "Most at once 2" in words(page)


def test_items_sub_workflows_and_questions(project):
    project.write(
        "inner.yaml", graph([], steps=[{"name": "Q", "ask": "Ok {{ task }}?"}])
    )
    spec = each_item({"name": "Sub", "workflow": "inner.yaml"})
    page = report(project, spec, "", args=["--input", 'xs=["a", "b"]'], code=3)
    assert nodes(page)["Sub"] == nodes(page)["Q"] == "waiting"
    for part in ("Inside Sub", "item 2", "Waiting for Q#2 Ok b?"):
        assert part in words(page)
    project.flowc("resume", "r1", "--answer", "Q#1=x", "--answer", "Q#2=y")
    assert "resumed 1 time" in words(report(project))


def test_it_replaces_only_its_own_pages(project):
    page = report(project, graph("A"), "a")
    assert report(project) == project.flowc("report", "r1", "-o", "-").stdout == page
    project.flowc("report", "r1", "-o", "new/")
    assert project.read("new/run-r1.html") == page
    spec = project.read("job.yaml")
    assert (
        "left alone" in project.flowc("report", "r1", "-o", "job.yaml", code=2).stderr
    )
    assert project.read("job.yaml") == spec
    assert "no run r2" in project.flowc("report", "r2", code=2).stderr


def test_a_route_to_the_end_is_drawn_as_taken_beside_another_edge(project):
    routes = [{"when": "A.again", "to": "B"}, {"to": "$end"}]
    spec = graph(
        [agent("A", output={"again": "boolean"}), "B", "C"],
        "A>C",
        branches=[{"from": "A", "routes": routes}],
        output="{{ C }}",
    )
    page = report(project, spec, {"again": False}, "done")
    assert page.count('class="edge taken"') == 4  # start>A, A>C, A>end and C>end


def test_a_route_says_which_side_of_an_or_held(project):
    when = "B.score >= inputs.bar or visits.A >= 2"
    routes = [{"when": when, "to": "$end"}, {"to": "A"}]
    spec = graph(
        ["A", agent("B", output={"score": "integer"})],
        "A>B",
        branches=[{"from": "B", "routes": routes}],
        inputs={"bar": {"type": "integer", "default": 8}},
    )
    page = report(project, spec, "a", {"score": 4}, "a", {"score": 5})
    for part in (
        "Inputs bar (default) 8",
        f"false {when} false B.score >= inputs.bar (B.score is 4, inputs.bar is 8)",
        "true visits.A >= 2 (visits.A is 2)",
        "B #2 → the end, as visits.A >= 2",
    ):
        assert part in words(page)
    assert "$end" not in page


@pytest.mark.parametrize("ok, other", [(True, "not known"), (False, "true")])
def test_a_side_without_recorded_values_is_known_only_if_it_decided(project, ok, other):
    routes = [{"when": 'A.ok or task == "the task"', "to": "B"}, {"to": "$end"}]
    first = agent("A", output={"ok": "boolean"})
    spec = graph([first, "B"], branches=[{"from": "A", "routes": routes}])
    said = words(report(project, spec, {"ok": ok}, "b"))
    assert f'(A.ok is {str(ok).lower()}) {other} task == "the task"' in said


@pytest.mark.parametrize("items, count", [("[]", "0 items"), ('["a", "b"]', "2 items")])
def test_a_for_each_node_has_a_count(project, items, count):
    page = report(project, each_item(agent("A")), "a", args=["--input", f"xs={items}"])
    assert f">A ({count})</text>" in page


def test_a_tool_that_failed_or_was_denied_is_called_so(project):
    project.write(
        "own.py",
        """
        def broken() -> str: raise ValueError("no")
        def pay() -> str: return "paid"
        def log() -> str: return "Error: is what the log says"
        """,
    )
    spec = graph(
        [
            agent("A", plugins=["own:broken"]),
            agent("B", plugins=["own:pay"], approveTools=["pay"]),
            agent("C", plugins=["own:log"]),
        ],
        "A>B B>C",
    )

    def script(request):
        return "done" if request.results else Say(calls=[(*request.tools, {})])

    said = words(report(project, spec, script, args=["--answer", "B.pay=deny"]))
    assert "A 1 tool tool failed" in said and "B 1 tool tool denied" in said
    assert re.search(r"C 1 tool \d", said)


def test_the_page_has_the_terminals_command_and_one_for_each_choice(project):
    gate = {"name": "The gate", "ask": "Ship?", "choices": ["it's $(ok)", "hold"]}
    spec = graph(["A"], steps=[gate], start="The gate")
    spec["orchestration"]["edges"] = [{"from": "The gate", "to": "A"}]
    project.model.script = in_turn(Fail(400), "a")
    told = project.run(spec, "--run-id", "r1", code=3).stderr
    page = report(project)
    command = told.partition("To go on: ")[2].strip()
    assert f"To go on {command} " in words(page)
    commands = [html.unescape(c) for c in re.findall(r"\n(flowc resume.*?)<", page)]
    first = shlex.split(commands[0])
    assert first[-1] == "The gate=it's $(ok)"
    told = project.flowc(*first[1:], code=1).stderr
    assert told.endswith("To go on: flowc resume r1\n")
    assert "To go on flowc resume r1 Agent" in words(report(project))
    project.flowc("resume", "r1")
    assert "To go on" not in report(project)


def test_the_command_names_a_function_that_is_in_doubt(project):
    copy_first_releases_runs(project)
    told = project.flowc("resume", "killed-in-function", code=1).stderr
    command = told.partition("To go on: ")[2].strip()
    assert "--redo" in command
    page = project.flowc("report", "killed-in-function", "-o", "-").stdout
    assert f"To go on {command} " in words(page)


def test_a_delegate_stands_under_its_caller_and_counts_once(project):
    project.write("inner.yaml", graph(["In"]))
    sub = {"name": "Sub", "workflow": "inner.yaml"}
    spec = graph([agent("Boss", delegates=["Aide", "Sub"]), "Aide"], steps=[sub])
    calls = [(f"ask_{name}", {"request": "Help."}) for name in ("Aide", "Sub")]
    page = report(project, spec, Say(calls=calls), "Error: none", "Error: none", "done")
    rows = re.findall(r'depth-(\d)" title="([^"]+)"', page)
    assert rows == [
        ("0", "Boss"),
        ("1", "Boss › Aide"),
        ("1", "Boss › Sub"),
        ("2", "Boss › Sub › In"),
    ]
    assert set(nodes(page).values()) == {"completed", "end"}
    assert "no longer fits" not in page and "tool failed" not in page
    assert re.search(r"Boss 1 2 \S+ m?s 60 .*Boss/Aide 1 1 \S+ m?s 30", words(page))


def test_a_condition_compares_decimals_as_the_run_did(project):
    routes = [{"when": "A.due > A.paid or A.ok", "to": "B"}, {"to": "$end"}]
    first = agent("A", output={"due": "decimal", "paid": "decimal", "ok": "boolean"})
    spec = graph([first, "B"], branches=[{"from": "A", "routes": routes}])
    page = report(project, spec, {"due": "10.0", "paid": "9.5", "ok": False}, "b")
    assert "→ B, as A.due > A.paid" in words(page)


def test_rounds_are_named_and_the_totals_add_up(project):
    spec = MAGENTIC | {"prices": {"m": {"input": 1000, "output": 2000}}}
    replies = "facts", "plan", ledger("A"), "a", ledger("B"), Say(""), "b"
    replies += ledger("A", done=True), "final"
    report(project, spec, *replies, args=["--model", "m"], code=1)
    project.flowc("resume", "r1")
    said = words(report(project))
    assert re.findall(r"(\w+(?: #\d)?) round (\d)", said) == [
        *(("Manager #3", "1"), ("A", "1"), ("Manager #4", "2"), ("B", "2")),
        ("Manager #5", "3"),
    ]
    assert "Cost $0.36" in said
    for line in (
        r"Manager 6 6 \S+ m?s 180 \$0.24",
        r"B 1 1 \S+ m?s 30 \$0.04",
        r"Replies that a resume did not use 1 30 \$0.04",
        r"Round 2 Manager, B 2 \S+ m?s 60 \$0.08",
    ):
        assert re.search(line, said), line


def test_no_terminal_escape_reaches_the_page(project):
    report(project, graph("AB", "A>B"), "hi\x1b]0;title\x07\x9b2J\u202e")
    page = project.flowc("report", "r1", "-o", "-").stdout
    assert not re.search("[\x1b\x07\x9b\u202e]", page)
    assert r"hi\x1b]0;title\x07\x9b2J\u202e" in page

"""Failed items as nulls, and what an item is kept from seeing."""

import json
from itertools import pairwise

import pytest

from flowc_runtime import StepFailed
from flowc_runtime.core.errors import EffectFailed
from support.compiling import checked, code_of, workflow_of
from support.fake_effects import FakeEffects, seen
from support.model_server import Fail
from support.project import agent

ROWS = ["ann", "bob", "cyd"]
SCAN = agent("Scan", forEach="inputs.xs", prompt="{{ item }}", continueOnError=True)


def chain(*steps, **root):
    names = [step["name"] for step in steps]
    edges = [{"from": a, "to": b} for a, b in pairwise(names)]
    return {
        "workflowType": "Conditional",
        "inputs": {"xs": ["string"]},
        "agents": [step for step in steps if "instructions" in step],
        "steps": [step for step in steps if "instructions" not in step],
        "orchestration": {"startAgent": names[0], "edges": edges},
        **root,
    }


def failing(*rows):
    def script(call):
        return EffectFailed("down") if seen(call) in rows else seen(call).upper()

    return FakeEffects(script)


def codes(spec, **files):
    return [problem.code for problem in checked(spec, **files)[1]]


@pytest.mark.parametrize(
    "template, expected",
    [
        ("{% for s in S %}{{ loop.index }}/{{ loop.length }}{% endfor %}", "2/53/5"),
        ("{% for s in S %}{{ loop.first }} {% endfor %}", "true false "),
        ("{% for s in S %}{{ s }}{{ ',' if not loop.last }}{% endfor %}", "B,C"),
        ("{{ S | join('+') }} {{ S | first }} {{ S | last }}", "B+C B C"),
        ("{{ S | length }} {{ S | tojson }}", '5 [null, "B", "C", null, null]'),
        ("{{ S[0] | default('-') }}{{ S[1] | default('-') }}", "-B"),
        ("{{ S[0] is defined }} {{ 'B' in S }} {{ 'a' in S }}", "false true false"),
        ("{{ S[1] }}", "B"),
        ("{{ S[0] }}", None),
    ],
)
def test_reading_a_list_with_nulls(template, expected):
    output = template.replace("S", "(Scan | default([]))")
    output = output.replace("{{ (Scan | default([]))[0] is", "{{ Scan[0] is")
    workflow = workflow_of(chain(SCAN, output=output))
    assert failing("a", "d").run(workflow, xs=[*"abcdd"]).output == expected


def test_an_index_needs_a_guard_which_a_route_can_give():
    spec = chain(SCAN, agent("Use", prompt="{{ Scan[0] }}"), output="done")
    (edge,) = spec["orchestration"]["edges"]
    spec["orchestration"]["edges"].append({"from": "Scan", "to": "$end"})
    edge["when"] = "Scan is defined"
    assert codes(spec) == ["maybe-undefined"]
    edge["when"] = "Scan[0] is defined"
    effects = failing("bob")
    effects.run(workflow_of(spec), xs=ROWS)
    assert seen(effects.to("Use")[0]) == "ANN"


def test_each_failed_item_is_named_and_only_all_undefine_the_step():
    workflow = workflow_of(chain(SCAN, output="{{ Scan | default('none') }}"))
    result = failing("bob").run(workflow, xs=ROWS)
    assert result.output == ["ANN", None, "CYD"]
    assert result.warnings == ["Scan failed: down (in item 2)"]
    result = failing(*ROWS).run(workflow, xs=ROWS)
    assert (result.output, len(result.warnings)) == ("none", 3)
    assert failing().run(workflow, xs=[]).output == []


def test_a_failure_that_a_sub_workflow_allows_names_the_item():
    inner = chain(agent("A", continueOnError=True), inputs={}, output="done")
    step = {"name": "Each", "workflow": "inner.yaml", "forEach": "inputs.xs"}
    result = failing("bob").run(workflow_of(chain(step), inner=inner), xs=ROWS)
    assert result.warnings == ["Each/A failed: down (in item 2 of Each)"]


@pytest.mark.parametrize("items", ["Scan | default([])", "previous | default([])"])
def test_a_later_for_each_keeps_the_nulls(items):
    second = agent("Second", forEach=items, prompt="{{ item }}!")
    third = agent("Third", forEach="Second", prompt="{{ item }}?")
    spec = chain(SCAN, second, third)
    spec["agents"].reverse()
    effects = failing("ann")
    assert effects.run(workflow_of(spec), xs=ROWS).output == [None, "BOB!?", "CYD!?"]
    assert [e.index for e in effects.of_type("item_started")][3:] == [1, 2, 1, 2]
    assert codes(spec | {"output": "{{ Third[0] | upper }}"}) == ["maybe-undefined"]
    with pytest.raises(StepFailed, match="item 3"):
        failing("ann", "CYD!").run(workflow_of(spec), xs=ROWS)


def test_null_passes_through_with_and_output(tmp_path, linted):
    first = "{{ (Scan | default([]))[0] }}"
    files = {
        "fields": chain(SCAN, output={"first": first}),
        "whole": chain(SCAN, output=first),
    }
    given = {"xs": "{{ inputs.xs }}"}
    spec = chain(
        {"name": "Fields", "workflow": "fields.yaml", "with": given},
        {"name": "Whole", "workflow": "whole.yaml", "with": given},
        {"name": "Each", "workflow": "whole.yaml", "with": given, "forEach": "[1]"},
        {"name": "F", "function": "$bind", "with": {"x": "{{ Fields.first }}"}},
        output={
            "all": [
                "{{ Fields.first }}",
                "{{ Fields.first | default('no') }}",
                "{% if Fields.first is defined %}{{ Fields.first | lower }}{% endif %}",
                "{{ Whole | default('none') }}",
                "{{ Each[0] }}",
            ]
        },
    )
    for failed, expected in (
        ("ann", [None, "no", "", "none", None]),
        ("bob", ["ANN", "ANN", "ann", "ANN", "ANN"]),
    ):
        effects = failing(failed)
        effects.others = lambda call: "done"
        assert effects.run(workflow_of(spec, **files), xs=ROWS).output.all == expected
        assert effects.performed[-1].kwargs == {"x": expected[0]}
    for read in ("Fields.first", "Whole", "Each[0]"):
        unguarded = spec | {"output": f"It is {{{{ {read} }}}}"}
        assert codes(unguarded, **files) == ["maybe-undefined"]
    (tmp_path / "nulls_flow.py").write_text(code_of(spec, **files))
    assert linted(tmp_path) == ""


def shown(spec, name="Each", answer=None, **inputs):
    """What each of the step's calls was sent."""

    def script(call):
        if call.purpose == "summary":
            return f"Summary of {seen(call)}"
        item = seen(call).rpartition("\n")[2]
        return answer if call.schema else f"{call.path[-1]} on {item}"

    effects = FakeEffects(script)
    effects.run(workflow_of(spec), **inputs)
    return [seen(call) for call in effects.to(name)]


@pytest.mark.parametrize(
    "root, task",
    [
        ({}, ""),
        (
            {"inputs": {"xs": ["string"], "n": {"type": "integer", "default": 1}}},
            '{"n": 1}\n\n',
        ),
        ({"task": "{{ inputs.xs | length }} rows: {{ inputs.xs }}"}, "3 rows: []\n\n"),
        ({"task": "Go{% for x in inputs.xs %}{{ x }}{% endfor %}"}, "Go\n\n"),
        ({"task": "Go{{ inputs.xs | join(', ') }}"}, "Go\n\n"),
    ],
)
def test_the_task_is_without_the_list(root, task):
    spec = chain(agent("Each", forEach="inputs.xs"), **root)
    assert shown(spec, xs=ROWS) == [f"{task}[Your item]\n{row}" for row in ROWS]


PLAN = agent(
    "Plan", output={"goal": "string", "lists": [{"properties": {"rows": ["string"]}}]}
)
PLANNED = {"goal": "win", "lists": [{"rows": ROWS}]}


@pytest.mark.parametrize(
    "items",
    [
        "Plan.lists[0].rows",
        "(previous.lists | last).rows | default([])",
        "Plan.lists[visits.Plan - 1].rows + []",
        "Plan.lists[0].rows if Plan.goal else ['x']",
    ],
)
def test_the_rest_of_an_answer_stays_and_later_steps_see_it_all(items):
    spec = chain(PLAN, agent("Each", forEach=items), agent("Last"), task="t", inputs={})
    rest = 't\n\n[Plan]\n{"goal": "win"}\n\n[Your item]\n'
    assert shown(spec, answer=PLANNED) == [rest + row for row in ROWS]
    assert json.dumps(PLANNED) in shown(spec, "Last", PLANNED)[0]


def test_a_summary_of_the_list_is_not_shown():
    between = [agent(f"B{n}") for n in range(4)]
    spec = chain(
        *(PLAN, *between, agent("Each", forEach="Plan.lists[0].rows")),
        task="t",
        inputs={},
        contextBudget={"historyWindowMessages": 2},
    )
    effects = FakeEffects(
        lambda call: (
            PLANNED
            if call.schema
            else seen(call) if call.purpose == "summary" else "ok"
        )
    )
    effects.run(workflow_of(spec))
    assert "bob" in seen(effects.to("B3")[0]).partition("Summary")[2]
    for row, call in zip(ROWS, effects.to("Each"), strict=True):
        assert [other for other in ROWS if other in seen(call)] == [row]
        assert "win" in seen(call)


@pytest.mark.parametrize(
    "second, third, expected",
    [
        ("A", "B", "[A]\nA on bob\n\n[Your item]\nB on A on bob"),
        ("inputs.xs", "A", "[B]\nB on bob\n\n[Your item]\nA on bob"),
        ("A", "inputs.xs", "[A]\nA on bob\n\n[B]\nB on A on bob\n\n[Your item]\nbob"),
        ("A + ['x']", "B", "[Your item]\nB on A on bob"),
    ],
)
def test_in_a_chain_an_item_sees_only_its_own_answers(second, third, expected):
    spec = chain(
        agent("A", forEach="inputs.xs"),
        agent("B", forEach=second),
        agent("Each", forEach=third),
    )
    assert shown(spec, xs=ROWS)[1] == expected


def test_a_resume_without_one_item_repeats_no_other(project):
    spec = chain(
        agent("A", forEach="inputs.xs"),
        agent("B", forEach="inputs.xs"),
        agent("C", forEach="B"),
        agent("Last", prompt="{{ C | length }}"),
    )
    project.model.script = lambda r: Fail(400) if r.text == "3" else r.text[-3:]
    project.run(spec, "--input", f"xs={json.dumps(ROWS)}", "--run-id", "r", code=1)
    project.model.requests.clear()
    done = project.flowc("resume", "r", "--input", 'xs=["bob", "cyd"]')
    assert (done.stdout, project.speakers) == ("2\n", ["Last"])


def test_a_run_with_a_failed_item_becomes_a_test_and_a_report(project):
    spec = chain(SCAN, agent("Next", forEach="Scan | default([])"))
    project.model.script = lambda r: Fail(400) if r.text == "ann" else r.text[-3:]
    given = ("--input", f"xs={json.dumps(ROWS)}", "--run-id", "r")
    assert project.output(spec, *given) == [None, "bob", "cyd"]
    project.flowc("report", "r", "-o", "run.html")
    assert project.read("run.html").count("item 3") == project.read("run.html").count(
        "item 2"
    )
    project.flowc("test", "job.yaml", "--from-run", "r")
    assert "$fail" in project.read("job.test.yaml")
    project.flowc("test", "job.yaml")
    holds = ["Scan[0] is not defined", "Next | first == 'y'", "output[2] == 'z'"]
    case = {
        "name": "one fails",
        "inputs": {"xs": ROWS},
        "answers": [{"Scan": [{"$fail": "down"}, "b", "c"]}, {"Next": ["y", "z"]}],
        "expect": {"output": [None, "y", "z"], "assert": holds},
    }
    project.flowc("test", project.write("job.test.yaml", [case]))
    case["expect"]["assert"] = ["Scan[0] != 'a'"]
    done = project.flowc("test", project.write("job.test.yaml", [case]), code=1)
    assert "undefined" in done.stdout
    assert len(project.output(spec, "--demo")) == 2

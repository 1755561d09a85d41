"""Filters, slices and literals give what Jinja gives, or say what is wrong."""

from datetime import date
from decimal import Decimal

import jinja2
import pytest

from flowc.project.evaluation import evaluate
from flowc_runtime import plain
from support.compiling import checked, code_of, imported, workflow_of
from support.fake_effects import FakeEffects, seen

ROW = {
    "name": "string",
    "n": "integer",
    "r": "number",
    "ok": "boolean",
    "kind": {"enum": ["bug", "idea"]},
    "note": "string?",
    "at": {"properties": {"x": "integer"}},
}
DATA = {
    "rows": [
        dict(zip(ROW, row))
        for row in [
            ("b", 3, 0.25, True, "bug", None, {"x": 2}),
            ("A", 9, 2.5, False, "idea", "z", {"x": 1}),
            ("a", 9, -1.75, True, "bug", "", {"x": 1}),
            ("C", 1, 0.1, True, "idea", "Y", {"x": 0}),
        ]
    ],
    "words": ["pear", "Apple", "apple", "Fig", "pear"],
    "empty": [],
}
INPUTS = {"rows": [{"properties": ROW}], "words": ["string"], "empty": ["integer"]}
EXPRESSIONS = """
    words[0] | replace('p', 'b') ~ words[1] | replace('p', '', count=1)
    [2.5 | round, 3.5 | round, rows[0].r | round(1), 17 | round(-1), 7 | round]
    [rows[2].r | round(1, 'ceil'), rows[2].r | round(method='floor'), 7 | round(0, 'ceil')]
    [rows | sum(attribute='n'), rows | sum('r', 10), empty | sum, rows | sum('ok')]
    [words | min, words | max, words | min(true), words | max(case_sensitive=true)]
    [(rows | max(attribute='n')).name, (rows | min(attribute='at.x')).name]
    [empty | max | default(-1), (rows | selectattr('n', '>', 99) | min(attribute='n')).name | default('-')]
    words | sort
    words | sort(true)
    words | sort(case_sensitive=true)
    rows | sort(attribute='n,name', reverse=true) | map(attribute='name') | list
    rows | sort(attribute='ok') | join('', attribute='name')
    words | unique | list
    words | unique(true) | list
    rows | unique(attribute='kind') | list
    rows | map(attribute='at.x') | unique | sort
    rows | map(attribute='note') | list | length > 2
    rows | selectattr('ok') | rejectattr('kind', 'equalto', 'bug') | list
    rows | selectattr('note') | sort(attribute='note') | map(attribute='note') | list
    rows | selectattr('note', 'none') | list
    rows | rejectattr('note', 'ne', 'z') | list
    rows | selectattr('name', 'in', ['a', 'C']) | map(attribute='kind') | list
    rows | selectattr('n', 'in', rows[:1] | map(attribute='n') | list) | list
    rows | selectattr('ok', 'false') | list + rows | selectattr('r', 'le', 0.1) | list
    [words[1:], words[:-1], words[::-2], words[rows[3].n:rows[0].n], words[9:]]
    words[0][1:3] | list
    [{'a': rows[0].n, 'b c': {'d': words}}, {'a': 2, 'b c': {'d': words[:1]}}]
    [{'n': 2}, {'n': 1}] | sort(attribute='n') | map(attribute='n') | list
    [{'bug': 1, 'idea': 2}[rows[0].kind], {'bug': 1, 'idea': 2}[rows[1].kind], {'a': 5}.a]
""".strip().split("\n    ")


def spec_of(output, inputs=INPUTS, **agent):
    agents = [{"name": "A", **agent}]
    return {"workflowType": "Sequential", "inputs": inputs, "agents": agents} | (
        {"output": output} if output else {}
    )


def template(expression):
    for name in DATA:
        expression = expression.replace(name, f"inputs.{name}")
    return "{{ " + expression + " }}"


@pytest.fixture(scope="module")
def code():
    return code_of(spec_of({f"f{n}": template(e) for n, e in enumerate(EXPRESSIONS)}))


@pytest.fixture(scope="module")
def results(code):
    return plain(FakeEffects().run(imported(code).workflow, **DATA).output)


@pytest.mark.parametrize("number, expression", list(enumerate(EXPRESSIONS)))
def test_the_result_is_jinjas(results, number, expression):
    environment = jinja2.Environment(undefined=jinja2.ChainableUndefined)
    assert results[f"f{number}"] == environment.compile_expression(expression)(DATA)


@pytest.mark.parametrize("number, expression", list(enumerate(EXPRESSIONS)))
def test_assertions_and_scores_get_the_same_result(results, number, expression):
    spec, _ = checked(spec_of(template(expression)))
    assert evaluate(spec.output, spec, {"inputs": DATA}) == results[f"f{number}"]


def test_the_code_passes_mypy_and_ruff(code, tmp_path, linted):
    (tmp_path / "filters_flow.py").write_text(code, "utf-8")
    assert linted(tmp_path) == ""


def test_nulls_are_passed_over():
    notes = "rows | map(attribute='note')"
    output = [f"{notes} | length", f"{notes} | sort", f"{notes} | max"]
    output.append("rows | map(attribute='note', default='-') | join")
    workflow = workflow_of(
        spec_of({f"f{n}": template(e) for n, e in enumerate(output)})
    )
    result = plain(FakeEffects().run(workflow, **DATA).output)
    assert list(result.values()) == [4, ["", "Y", "z"], "z", "-zY"]


def test_decimals_stay_exact_and_dates_sort():
    inputs = {"sums": ["decimal"], "days": ["date"]}
    output = [
        "{{ inputs.sums | sum }}",
        "{{ inputs.sums[:0] | sum }}",
        "{{ inputs.days | min }}",
        "{{ inputs.sums | sum | round(1, 'ceil') }}",
    ]
    given = {
        "sums": [Decimal("0.10"), Decimal("0.21")],
        "days": [date(2027, 2, 1), date(2027, 1, 31)],
    }
    result = FakeEffects().run(workflow_of(spec_of({"all": output}, inputs)), **given)
    assert plain(result.output.all) == ["0.31", "0", "2027-01-31", "0.4"]


@pytest.mark.parametrize(
    "expression, said",
    [
        ("rows | sort", "cannot compare an object"),
        ("rows | sort(attribute='nmae')", "has no field `nmae`"),
        ("rows | sort(attribute='note')", "`note` may be null"),
        ("rows | sort(attribute=words[0])", "must be written out"),
        ("rows | map('name')", "cannot take these arguments"),
        ("rows | selectattr('kind', 'eq', 'bugs')", "`bugs` is not one of"),
        ("rows | selectattr('n', 'odd')", "no test named `odd`"),
        ("rows | selectattr('n', '>')", "needs a value"),
        ("words | sum", "cannot add a list of text"),
        ("words | replace('a', 'b')", "takes text"),
        ("words[0] | replace('a')", "cannot take these arguments"),
        ("1.5 | round(1, 'up')", "no such method"),
        ("words[::0]", "cannot be 0"),
        ("words['a':]", "takes integers"),
        ("{a: 1}", "text in quotes"),
        ("{'a': 1, 'a': 2}", "given twice"),
        ("{'bug': 1}[rows[0].kind]", "no entry for `idea`"),
        ("index", "nothing named `index`"),
    ],
)
def test_a_mistake(expression, said):
    (problem,) = checked(spec_of(template(expression)))[1]
    assert said in problem.message


def test_index_counts_from_0_unless_a_step_has_that_name():
    spec = spec_of(None, forEach="inputs.words[:2]", prompt="{{ index }}{{ item }}")
    world = FakeEffects(seen)
    assert world.run(workflow_of(spec), **DATA).output == ["0pear", "1Apple"]
    spec["agents"].insert(0, {"name": "index", "prompt": "-"})
    assert world.run(workflow_of(spec), **DATA).output == ["-pear", "-Apple"]


def test_an_item_sees_true_totals_in_the_task_and_no_other_item():
    spec = spec_of(None, forEach="inputs.rows | selectattr('ok')")
    totals = "rows | sum('n') ~ ' ' ~ (rows | max(attribute='r')).r"
    spec["task"] = template(totals) + template("rows | map(attribute='kind') | list")
    world = FakeEffects()
    world.run(workflow_of(spec), **DATA)
    assert seen(world.calls[0]).startswith("22 2.5[]") and len(world.calls) == 3

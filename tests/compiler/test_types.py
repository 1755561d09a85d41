"""Named types, null, variants, decimals and dates, from the spec to the result."""

import asyncio
import decimal
import json
import re
from datetime import date
from decimal import Decimal

import pytest

from flowc.ir import scalar_text
from flowc_runtime import RunFailed, StepFailed, plain
from flowc_runtime.definitions import exact
from flowc_runtime.definitions.text_samples import sample_text
from support.compiling import checked, code_of, imported, workflow_of
from support.fake_effects import FakeEffects, in_turn
from support.world import World

TYPES = {
    "Invoice": {"properties": {"total": "decimal", "due": "date?"}},
    "Unreadable": {"properties": {"reason": "string"}},
    "Reading": {"oneOf": ["Invoice", "Unreadable"]},
    "Level": {"enum": [1, 2]},
    "Code": {"type": "string", "pattern": "^[A-Z]+$", "maxLength": 3},
}


def one_agent(output, result=None, **more):
    agents = [{"name": "A", "output": output}]
    spec = {"workflowType": "Sequential", "types": TYPES, "task": "t", "agents": agents}
    return spec | ({"output": result} if result else {}) | more


def answer(output, reply, result=None):
    effects = FakeEffects(in_turn(reply))
    return plain(effects.run(workflow_of(one_agent(output, result))).output)


@pytest.mark.parametrize(
    "output, written, value",
    [
        ("decimal", "0.10", "0.10"),
        ("decimal", "10.00", "10.00"),
        ("decimal", "12345678901234567.89", "12345678901234567.89"),
        ("decimal", '"0.00000000"', "0.00000000"),
        ("decimal", "1e3", "1000"),
        ("date", '"2027-01-31"', "2027-01-31"),
        ("datetime", '"2027-01-31T09:30:00+02:00"', "2027-01-31T09:30:00+02:00"),
        ("boolean", "false", False),
        ("integer", "3.0", 3),
        ("Code", '"ABC"', "ABC"),
        (["integer?"], "[1, null]", [1, None]),
        ("Reading", '{"total": 0.10}', {"total": "0.10", "due": None}),
        ("Reading", '{"reason": "torn", "due": null}', {"reason": "torn"}),
    ],
)
def test_an_answer_is_read_exactly(output, written, value):
    assert answer(output, f'{{"value": {written}}}') == value


@pytest.mark.parametrize(
    "output, written, reason",
    [
        *(("decimal", w, "a decimal") for w in ('"NaN"', '"1,000"', '"1_0"', "true")),
        ("decimal", "Infinity", "not JSON"),
        ("decimal", "1e999", "at most 50 digits"),
        *(("date", w, "a date") for w in ("86400", '"86400"', '"31/01/2027"')),
        ("date", '"2027-02-30"', "valid date"),
        ("datetime", '"1800000000"', "a date and time"),
        ("boolean", '"yes"', "valid boolean"),
        ("integer", "null", "valid integer"),
        *(("integer", w, "valid integer") for w in ("3.0000000000000001", "1e-400")),
        ("Level", "true", "should be 1 or 2"),
        (["Level?"], "[true]", "should be 1 or 2"),
        ("Reading", '{"total": 1}, "due": "2027-01-31"', "'due', which value lacks"),
        ("Code", '"AB\\n"', "match pattern"),
        ("Code", '"ABCD"', "at most 3 characters"),
        (
            "Reading",
            '{"total": 1, "reason": "x"}',
            r"Invoice \(total, due\) and of Unr",
        ),
        ("Reading", '{"total": "?", "reason": "x"}', "just one kind"),
        ("Reading", "{}", r"fields of Invoice \(total, due\) or of Unreadable"),
        ("Reading", '{"due": "2027-01-31"}', "repairs: value.total: Field required$"),
        ("Reading", '{"total": 1, "dew": "2027-01-31"}', "unknown key 'dew'"),
    ],
)
def test_an_answer_goes_back_with_the_reason(output, written, reason):
    with pytest.raises(StepFailed, match=reason):
        answer(output, f'{{"value": {written}}}')


def test_a_misnamed_value_is_not_null():
    with pytest.raises(StepFailed, match='under the key "value"'):
        answer("date?", '{"date": "2027-01-31"}', "{{ A | default('none') }}")


@pytest.mark.parametrize(
    "template, value",
    [
        ("{{ A.m + 0.20 }}", "0.30"),
        ("{{ A.m + 12345678901234567.89 }}", "12345678901234567.99"),
        ("{{ A.m + 1e30 }}", "1000000000000000000000000000000.10"),
        ("{{ A.m * -1.075 - (0.1 + 0.2) }}", "-0.40750"),
        ("{{ A.m == 0.1 and A.m in [0.100] and [A.m] == [A.m + 0.000] }}", True),
        ("{{ (A.m * 2.85) | round(2) }} {{ (A.m * -25) | round }}", "0.29 -3"),
        ("{{ (A.m - A.m) * -1 }} {{ (A.m * -0.01) | round(2) }}", "0.00 0.00"),
        ("{{ [1.1 | round(2, 'ceil'), 4.35 | round(2, 'floor')] }}", [1.1, 4.35]),
        ("{{ (1.1 * 3) | round(3, 'ceil') }}", 3.3),
        ("{{ {'m': A.m, 'd': A.d} == {'m': 0.1, 'd': '2027-01-31'} }}", True),
        ("{{ [A.m, 0.20] | sum }} {{ [A.m, 1] | max }}", "0.30 1"),
        ("{{ [A.m] + [0.20] }}", ["0.10", "0.20"]),
        ("{{ A.none | default(0.50) + A.m }}", "0.60"),
        ("{{ A.d < '2027-02-01' and A.t == '2027-01-31T11:00+02:00' }}", True),
        (
            "{{ A.m }} on {{ A.d }} at {{ A.t }}",
            "0.10 on 2027-01-31 at 2027-01-31T09:00:00Z",
        ),
        ({"passed": "{{ A.none }}"}, {"passed": None}),
    ],
)
def test_expressions(template, value):
    fields = {"m": "decimal", "none": "decimal?", "d": "date", "t": "datetime"}
    reply = {"m": "0.10", "none": None, "d": "2027-01-31", "t": "2027-01-31T09:00:00Z"}
    assert answer(fields, reply, template) == value


@pytest.mark.parametrize("op", ["<", "==", "in"])
def test_a_time_without_a_zone_is_not_compared_with_one_that_has_one(op):
    other = "'2027-01-31T09:00Z'"
    template = f"{{{{ A {op} {f'[{other}]' if op == 'in' else other} }}}}"
    with pytest.raises(RunFailed, match="only one has a time zone"):
        answer("datetime", {"value": "2027-01-31T09:00:00"}, template)


def test_functions_get_and_give_exact_values_and_round_as_their_program_does():
    spec = """
        workflowType: Sequential
        inputs: {sum: {type: decimal, default: 12345678901234567.89}, day: date?}
        steps:
          - name: F
            function: $bind
            with: {amount: "{{ inputs.sum }}", day: "{{ inputs.day }}"}
            output: decimal
        output: "{{ F + inputs.sum }}"
    """
    workflow, seen = workflow_of(spec), []

    async def third(amount: Decimal, day: date | None):
        seen.append((amount, day, len(str(Decimal(1) / 3))))
        decimal.getcontext().prec = 2
        return Decimal("0.01")

    def run(function):
        return asyncio.run(workflow.run(workflow.inputs(), bind={"F": function}))

    assert run(third).output == Decimal("12345678901234567.90")
    assert seen == [(Decimal("12345678901234567.89"), None, 30)]
    with pytest.raises(StepFailed, match="a float is not exact"):
        run(lambda amount, day: 0.1 + 0.2)


def appending(written):
    added = {"all": f"{{{{ vars.all + [{written}] }}}}"}
    spec = one_agent({"m": "decimal", "n": "number"}, "{{ vars.all }}")
    spec["agents"][0]["set"] = added
    return spec | {"vars": {"all": {"items": "Reading", "default": []}}}


def test_constants_in_an_object_are_read_as_its_fields():
    code = code_of(appending("{'total': 0.10, 'due': '2027-01-31'}"))
    assert 'Invoice(total=Decimal("0.10"), due=date(2027, 1, 31))' in code
    workflow = imported(code).workflow
    output = FakeEffects(in_turn({"m": "1", "n": 1})).run(workflow).output
    assert plain(output) == [{"total": "0.10", "due": "2027-01-31"}]


@pytest.mark.parametrize(
    "written",
    [
        "{'total': A.m, 'dew': '2027-01-31'}",
        "{'total': A.m, 'reason': 'both'}",
        "{'total': A.m}] if {'x': A.m} == {'x': A.n} else [{'reason': 'no'}",
    ],
)
def test_an_object_that_would_lose_a_key_or_never_be_equal_is_refused(written):
    _, problems = checked(appending(written))
    assert [problem.code for problem in problems] == ["type-mismatch"]


def test_a_written_null_is_passed_on_and_a_blank_is_left_out():
    workflow = workflow_of("""
        workflowType: Sequential
        task: t
        steps:
          - name: F
            function: $bind
            with: {cap: null, floor: , more: {a: ~, b: [1, null]}}
        output: {said: "{{ F }}", gap: null, none: }
    """)

    def f(more, cap=5, floor=1):
        return repr((cap, floor, more))

    output = plain(workflow.run_sync(workflow.inputs(), bind={"F": f}).output)
    assert output == {"said": "(None, 1, {'a': None, 'b': [1, None]})", "gap": None}


def test_a_pattern_that_counts_too_far_is_told_how_to_mend():
    _, (problem,) = checked(
        one_agent({"a": {"type": "string", "pattern": r"^\w{1,999}$"}})
    )
    assert "set `maxLength`" in problem.message


def test_a_resumed_run_has_the_same_typed_values(monkeypatch, tmp_path):
    world, workflow = World(monkeypatch, tmp_path), workflow_of(one_agent("Reading"))
    world.script = lambda call: '{"value": {"total": 0.10, "due": "2027-01-31"}}'
    first = world.run(workflow).output
    world.script = lambda call: AssertionError("it was asked again")
    assert repr(world.resume(workflow).output) == repr(first)
    assert (str(first.total), first.due) == ("0.10", date(2027, 1, 31))


def test_an_import_is_one_class_and_its_content_is_in_the_digests():
    inner = {
        "workflowType": "Sequential",
        "imports": ["common.yaml"],
        "types": {"Note": {"properties": {"inner": "string"}}},
        "inputs": {"invoice": "Invoice"},
        "agents": [{"name": "B", "output": "Note"}],
    }
    spec = """
        workflowType: Conditional
        imports: [common.yaml]
        types: {Note: string}
        task: t
        agents: [{name: A, output: Reading}]
        steps: [{name: Book, workflow: inner.yaml, with: {invoice: "{{ A }}"}}]
        orchestration:
          startAgent: A
          edges: [{from: A, to: Book, when: A is Invoice}, {from: A, to: $end}]
    """
    code = code_of(spec, inner=inner, common={"types": TYPES})
    assert re.findall(r"class (\w*(?:Invoice|Note))", code) == ["InnerNote", "Invoice"]
    assert imported(code).Note is str
    edited = json.loads(json.dumps(TYPES).replace("date?", "datetime?"))
    again = code_of(spec, inner=inner, common={"types": edited})
    digests = [re.findall(r'digest="(\w+)"', one) for one in (code, again)]
    # Those of B, of its workflow, of A and of the whole.
    assert [a == b for a, b in zip(*digests)] == [True, False, False, False]


@pytest.mark.parametrize(
    "a, b, code",
    [
        ({"imports": ["b.yaml"]}, {"imports": ["a.yaml"]}, "includes-itself"),
        ({"imports": ["c.yaml"]}, {}, "missing-file"),
        ({"types": {"T": "string"}}, {"types": {"T": "string"}}, "duplicate-name"),
        ({"agents": []}, {}, "unknown-key"),
        (
            {"types": {f"T{n}": [f"T{n + 1}"] for n in range(900)} | {"T900": "date"}},
            {},
            "too-large",
        ),
    ],
)
def test_mistakes_in_imports(a, b, code):
    spec = one_agent("Invoice", imports=["a.yaml", "b.yaml"])
    assert {problem.code for problem in checked(spec, a=a, b=b)[1]} == {code}


@pytest.mark.parametrize(
    "pattern, least, most",
    [
        (r"^INV-\d{4,}$", 0, None),
        (r"^[^@\s]+@[\w.]+\.(com|org)$", 20, 24),
        (r"^(a|bbbb)$", 3, None),
        (r"^[A-Z]*$", 0, 2),
        (r"(?i)é\b", 5, 5),
        ("", 40, None),
    ],
)
def test_a_sample_keeps_to_its_rules(pattern, least, most):
    sample = sample_text("[demo] x", pattern, least, most)
    assert re.search(pattern, sample) and least <= len(sample) <= (most or 99)


def test_the_compiler_and_the_runtime_read_the_same_text():
    for name in ("DATE_FORM", "DATETIME_FORM", "DECIMAL_FORM", "MAX_DIGITS"):
        assert getattr(scalar_text, name) == getattr(exact, name)


def test_a_vote_counts_equal_amounts_as_one():
    spec = """
        workflowType: Concurrent
        task: t
        defaults: {output: {sum: decimal}}
        agents: [{name: A}, {name: B}, {name: C}]
        orchestration: {concurrent: {participantAgents: [A, B, C], aggregationStrategy: Vote}}
    """
    sums = {"A": "7", "B": "10.50", "C": "10.5"}
    result = FakeEffects(lambda call: {"sum": sums[call.path[0]]}).run(
        workflow_of(spec)
    )
    assert (result.status, plain(result.output)) == ("completed", {"sum": "10.50"})


@pytest.mark.parametrize("written", [None, "2027-01-31"])
@pytest.mark.parametrize("name", ["A", "previous", "steps['A']"])
def test_a_step_that_may_be_null_is_passed_on_whole(name, written):
    assert answer("date?", {"value": written}, f"{{{{ {name} }}}}") == written
    in_text = one_agent("date?", f"on {{{{ {name} }}}}")
    assert [problem.code for problem in checked(in_text)[1]] == ["maybe-undefined"]


def test_a_type_or_field_keeps_a_name_that_the_module_imports():
    named = {
        "Question": {"properties": {"date": "date?", "kind": {"enum": ["a"]}}},
        "Literal": "Question",
    }
    spec = {"workflowType": "Sequential", "types": named, "task": "t"}
    module = imported(code_of(spec | {"steps": [{"name": "A", "ask": "?"}]}))
    asked = module.Literal(date=date(2027, 1, 31), kind="a")
    assert type(asked) is module.Question and asked.date.year == 2027

from itertools import permutations
from pathlib import Path

import pytest

from support.project import NO_PROVIDER, agent, graph
from support.sample_specs import BUG, IDEA, ROUTED, each_item

FAIL = {"$fail": "it broke"}
TO_FIX = [{"Sort": BUG}, {"Fix": "fixed"}, {"Write": "done"}]
SPECS = Path(__file__).parents[3] / "specs"


def test_every_example_has_passing_tests_that_take_every_route(project):
    printed = project.flowc("test", str(SPECS), env=NO_PROVIDER).stdout
    for spec in SPECS.glob("*.yaml"):
        assert f"{spec.name.partition('.')[0]}.test.yaml" in printed
    assert "No case took" not in printed


def test_routes_that_no_case_took_are_named(check):
    case = {"answers": TO_FIX, "expect": {"output": "done"}}
    assert "1 of 2 routes taken. No case took:\n    Sort -> Plan\n" in check(
        ROUTED, case
    )
    other = {"answers": {"Sort": IDEA, "Plan": "planned", "Write": "done"}}
    assert "2 of 2 routes taken.\n" in check(ROUTED, [case, other])


def test_guarded_edges_are_routes_too(check):
    spec = graph([agent("A", output={"go": "boolean"}), "B"], output="{{ A.go }}")
    spec["orchestration"]["edges"] = [
        {"from": "A", "to": "B", "when": "A.go"},
        {"from": "A", "to": "$end", "when": "not A.go"},
    ]
    printed = check(spec, {"answers": [{"A": {"go": False}}]})
    assert "No case took:\n    A -> B when A.go\n\n" in printed


def test_a_route_to_the_end_counts_while_another_edge_leads_on(check):
    routes = [{"when": "A.go", "to": "C"}, {"to": "$end"}]
    agents = [agent("A", output={"go": "boolean"}), "B", "C"]
    branches = [{"from": "A", "routes": routes}]
    spec = graph(agents, "A>B", branches=branches, output="{{ B }}")
    printed = check(spec, {"answers": {"A": {"go": False}, "B": "b"}})
    assert "1 of 2 routes taken. No case took:\n    A -> C" in printed


def test_a_failure_shows_expected_beside_actual(check):
    cases = """
        - name: wrong
          answers: [{Sort: {kind: bug, size: 1}}, {Fix: fixed}, {Write: done}]
          expect:
            steps: [Sort, Plan, Write]
            output: other
            assert: ["Sort.size > 1 or 'x' in output", Plan == "planned"]
        """
    lines = [line.strip() for line in check(ROUTED, cases, code=1).splitlines()]
    assert lines[1:15] == [
        "FAIL  wrong",
        "job.test.yaml:4:12: the steps differ",
        "expected  |  actual",
        "Sort      |  Sort",
        "! Plan      |  Fix",
        "Write     |  Write",
        "job.test.yaml:5:13: the output differs",
        "expected  |  actual",
        "! other     |  done",
        "job.test.yaml:6:14: this is false: Sort.size > 1 or 'x' in output",
        "Sort.size is 1",
        'output is "done"',
        'job.test.yaml:6:48: this has no value: Plan == "planned"',
        "Plan is undefined",
    ]


@pytest.mark.parametrize(
    "answer, said",
    [
        ({"kind": "bugg", "size": 1}, "Did you mean `bug`?"),
        ({"kind": "bug"}, "lacks `size`"),
        ({"kind": "bug", "size": True}, "must be an integer"),
        (BUG | {"more": 1}, "no field `more`"),
        ("bug", "must be an object with `kind` and `size`"),
        ({"$to": "Fix"}, "`$to` does not apply"),
    ],
)
def test_an_answer_of_the_wrong_type_fails_the_case(check, answer, said):
    assert said in check(ROUTED, {"answers": [{"Sort": answer}, *TO_FIX[1:]]}, code=1)


def test_an_unused_answer_fails_the_case(check):
    printed = check(ROUTED, {"answers": [*TO_FIX, {"Plan": "planned"}]}, code=1)
    assert "this answer was never used by Plan" in printed


@pytest.mark.parametrize("settings", [{}, {"retries": 2}, {"continueOnError": True}])
@pytest.mark.parametrize("status", ["completed", "failed"])
def test_nothing_excuses_a_missing_answer(check, settings, status):
    spec = graph([agent("A", **settings)], output="{{ A | default('') }}")
    printed = check(spec, {"expect": {"status": status}}, code=1)
    assert "A runs, but has no answer" in printed


def test_a_failure_takes_one_attempt_whatever_the_fallbacks(check):
    spec = graph([agent("A", retries=1, fallbackModels=["other"])])
    check(spec, {"answers": [{"A": FAIL}, {"A": "ok"}], "expect": {"output": "ok"}})
    twice = {"answers": [{"A": FAIL}, {"A": FAIL}]}
    check(spec, twice | {"expect": {"error": "A failed: it broke"}})
    assert "does not hold" in check(spec, twice | {"expect": {"error": "no"}}, code=1)
    assert "the status differs" in check(spec, twice, code=1)


@pytest.mark.parametrize("others", [[], [{"C": "c"}], [{"C": "c"}, {"D": "d"}]])
def test_a_failure_cancels_only_what_has_no_answer(check, others):
    spec = graph("ABCDE", "A>B A>C C>D B>E D>E")
    answers = [{"A": "a"}, {"B": FAIL}, *others]
    check(spec, {"answers": answers, "expect": {"status": "failed"}})


def test_steps_may_be_listed_in_just_the_orders_that_a_run_could_have(check):
    spec = graph("ABCDE", "A>B A>C C>D B>E D>E")
    answers = [{name: "x"} for name in "ABCDE"]
    cases = [
        {"name": "".join(order), "answers": answers, "expect": {"steps": list(order)}}
        for order in [*permutations("ABCDE"), "ABCD", "ABCDEE"]
    ]
    lines = check(spec, cases, code=1).splitlines()
    passed = {line.split()[1] for line in lines if line.startswith("  ok")}
    assert passed == {"ABCDE", "ACBDE", "ACDBE"}


def test_items_take_answers_in_order_even_when_one_is_retried(check):
    spec, inputs = each_item(agent("A", retries=1)), {"xs": ["1", "2", "3"]}
    expect = {"output": ["a", "b", "c"], "steps": ["A"]}
    one_by_one = [{"A": answer} for answer in (FAIL, "a", "b", FAIL, "c")]
    for answers in (one_by_one, [{"A": ["a", FAIL, "b", "c"]}]):
        check(spec, {"inputs": inputs, "answers": answers, "expect": expect})
    short = {"inputs": inputs, "answers": [{"A": ["a", "b"]}]}
    assert "has used its 2 answers" in check(spec, short, code=1)


def test_a_sub_workflow_is_answered_whole_or_by_its_steps(project, check):
    project.write("inner.yaml", ROUTED)
    spec = each_item({"name": "Sub", "workflow": "inner.yaml"})
    base = {"inputs": {"xs": ["1", "2"]}}
    whole = {"answers": [{"Sub": ["a", "b"]}], "expect": {"output": ["a", "b"]}}
    assert "routes" not in check(spec, base | whole)
    pairs = [("Sort", BUG), ("Fix", "f"), ("Write", "a")]
    pairs += [("Sort", IDEA), ("Plan", "p"), ("Write", "b")]
    answers = [{f"Sub/{name}": answer} for name, answer in pairs]
    inner = [f"Sub/{name}" for name, _ in pairs]
    for steps in (["Sub"], inner, ["Sub", *inner], [*inner, "Sub"]):
        expect = {"steps": steps, "output": ["a", "b"]}
        assert "2 of 2" in check(spec, base | {"answers": answers, "expect": expect})
    check(spec, base | {"answers": answers, "expect": {"steps": inner[::-1]}}, code=1)
    both = base | {"answers": [*answers, {"Sub": "a"}]}
    assert "answered whole" in check(spec, both, code=2)


def test_questions_are_answered_or_waited_for(check):
    spec = each_item({"name": "Q", "ask": "Ok?", "choices": ["yes", "no"]})
    case = {"inputs": {"xs": ["1", "2", "3"]}, "answers": [{"Q": "no"}]}
    check(spec, case | {"expect": {"status": "waiting", "steps": []}})
    assert "has used its 1 answer" in check(spec, case, code=1)
    assert "`maybe` is not" in check(spec, case | {"answers": {"Q": "maybe"}}, code=1)
    check(spec, case | {"answers": {"Q": ["no", "yes", "no"]}})


def test_functions_run_only_under_call_and_hooks_always(project, check):
    project.write(
        "own.py",
        """
        def shout(text): return text.upper()
        def pick(text, options, parameters): return options[text == "THE TASK"]
        def count(answers): return {"count": len(answers)}
        """,
    )
    steps = [{"name": "F", "function": "own:shout"}, {"name": "G", "function": "$bind"}]
    choice = {"from": "F", "toOptions": ["A", "G"], "selectionFunction": "own:pick"}
    spec = graph("A", start="F", steps=steps, branches=[choice])
    check(spec, {"call": ["F"], "answers": {"G": "g"}, "expect": {"output": "g"}})
    check(spec, {"answers": {"F": "f", "A": "a"}, "expect": {"output": "a"}})
    assert "list it under `call`" in check(spec, {"answers": {"G": "g"}}, code=1)
    assert "has `$bind`" in check(spec, {"call": ["G"]}, code=2)
    panel = {"participantAgents": ["A", "B"], "aggregationStrategy": "own:count"}
    spec = graph("AB", workflowType="Concurrent", orchestration={"concurrent": panel})
    check(spec, {"answers": {"A": "a", "B": "b"}, "expect": {"output": {"count": 2}}})


def test_no_server_variable_or_tool_is_needed(check):
    server = {"name": "s", "command": "not-a-program", "env": {"K": "${NOT_SET}"}}
    busy = agent("A", modelId="${NOT_SET}", mcpServers=["s"], approveTools=["pay"])
    check(graph([busy], mcpServers=[server]), {"answers": {"A": "a"}})


def test_the_limits_and_the_budget_still_apply(check):
    spec = graph("AB", "A>B", limits={"maxModelCalls": 1})
    check(spec, {"answers": {"A": "a"}, "expect": {"error": "maxModelCalls"}})
    spec = graph(
        "AB", "A>B", contextBudget={"maxInputTokens": 600, "strategy": "summarize"}
    )
    check(spec, {"answers": {"A": "word " * 2000, "B": "b"}})


@pytest.mark.parametrize(
    "assertion, holds",
    [
        ("Plan is not defined and Fix is defined and output is defined", True),
        ("(Plan | default('none')) == 'none'", True),
        ("visits.Fix == 1 and visits.Plan == 0", True),
        ("Sort.kind in ['bug'] and Sort.size + 1 == 2", True),
        ("'\"size\": 1' in Sort | tojson", True),
        ("task ~ '!' == 'the task!' and steps['Fix'] | upper == 'FIXED'", True),
        ("output == Write and output | length > 5", True),
        ("'49' in output", False),
        ("1 / (Sort.size - 1) > 1", False),
    ],
)
def test_assertions(check, assertion, holds):
    answers = [*TO_FIX[:2], {"Write": "{{ 7 * 7 }} '); raise SystemExit #"}]
    case = {"answers": answers, "expect": {"assert": [assertion]}}
    check(ROUTED, case, code=0 if holds else 1)


def test_text_keeps_its_spelling_and_drives_no_terminal(check):
    check(graph("A"), "- {answers: {A: 3.10}, expect: {output: '3.10'}}")
    case = {"name": "\x1b[2J", "answers": {"A": "\x1b[2J"}, "expect": {"output": "x"}}
    assert "\\x1b[2J" in check(graph("A"), case, code=1)

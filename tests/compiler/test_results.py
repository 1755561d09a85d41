"""What a flow puts together from its variables: joins, aggregations and results."""

import json

import pytest

from flowc_runtime import RunFailed, to_json
from flowc_runtime.core.errors import EffectFailed
from support.compiling import code_of, imported
from support.fake_effects import FakeEffects

STRATEGIES = ["Collect", "Merge", "Vote"]
SHAPES = {
    "alike": [{}, {}, {}],
    "mixed": [{"output": {"n": "integer"}}, {}, {"output": {"n": "integer"}}],
}


def panel(strategy, shapes, may_fail="ABC", **root):
    agents = [
        {"name": name, "continueOnError": name in may_fail, **shape}
        for name, shape in zip("ABC", shapes)
    ]
    concurrent = {"participantAgents": [*"ABC"], "aggregationStrategy": strategy}
    return {
        "workflowType": "Concurrent",
        "task": "t",
        "agents": agents,
        "orchestration": {"concurrent": concurrent},
        **root,
    }


def output_of(spec, failing=""):
    def script(call):
        if call.path[0] in failing:
            return EffectFailed("down")
        return {"n": 1} if call.schema else "yes"

    return to_json(FakeEffects(script).run(imported(code_of(spec)).workflow).output)


def test_answers_keep_the_participants_order_and_leave_out_failures():
    spec = panel("Collect", SHAPES["mixed"], may_fail="AC")
    assert output_of(spec) == '{"A": {"n": 1}, "B": "yes", "C": {"n": 1}}'
    assert output_of(spec, failing="A") == '{"B": "yes", "C": {"n": 1}}'


@pytest.mark.parametrize("root", [{}, {"output": "done"}])
@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_run_fails_if_every_participant_does(strategy, shapes, root):
    with pytest.raises(RunFailed, match="every participant failed"):
        output_of(panel(strategy, SHAPES[shapes], **root), failing="ABC")


def test_every_aggregation_is_well_typed(tmp_path, linted):
    roots = [{}, {"output": "done"}, {"output": {"all": "{{ previous }}"}}]
    specs = (
        panel(strategy, shapes, may_fail, **root)
        for strategy in STRATEGIES
        for shapes in SHAPES.values()
        for may_fail in ("", "A", "ABC")
        for root in roots
    )
    for number, spec in enumerate(specs):
        (tmp_path / f"panel{number}_flow.py").write_text(code_of(spec))
    assert linted(tmp_path) == ""


def test_a_join_leaves_out_what_only_an_earlier_pass_gave():
    code = code_of("""
        workflowType: Conditional
        task: t
        agents:
          - {name: Fork}
          - {name: Always}
          - {name: Once}
          - {name: Join, prompt: "{{ previous }} {{ previous.Once | default('-') }}"}
        orchestration:
          startAgent: Fork
          edges:
            - {from: Fork, to: Always}
            - {from: Fork, to: Once, when: visits.Fork == 1}
            - {from: [Always, Once], to: Join}
          conditionalEdges:
            - {from: Join, routes: [{when: visits.Join < 2, to: Fork}, {to: $end}]}
    """)
    effects = FakeEffects(lambda call: "x")
    effects.run(imported(code).workflow)
    started = [e for e in effects.events if e.type == "step_started"]
    assert [e.prompt for e in started if e.step == "Join"] == [
        json.dumps({"Always": "x", "Once": "x"}) + " x",
        json.dumps({"Always": "x"}) + " -",
    ]


def test_a_selection_in_a_state_machine_names_the_next_case(tmp_path, linted):
    code = code_of("""
        workflowType: Conditional
        task: t
        agents: [{name: Desk}, {name: Sales}, {name: Billing}, {name: Close}]
        orchestration:
          startAgent: Desk
          conditionalEdges:
            - {from: Desk, toOptions: [Sales, Billing], selectionFunction: keywordMatch}
            - {from: Sales, toOptions: [Billing, $end], selectionFunction: keywordMatch}
            - {from: Billing, toOptions: [Sales, Close], selectionFunction: keywordMatch}
    """)
    assert "step = await run.match_keywords(" in code
    said = iter(["Billing", "Sales", "Billing", "Close", "bye"])
    effects = FakeEffects(lambda call: next(said))
    assert effects.run(imported(code).workflow).output == "bye"
    (tmp_path / "desk_flow.py").write_text(code)
    assert linted(tmp_path) == ""


def test_previous_from_steps_of_several_types_under_the_executor(tmp_path, linted):
    code = code_of("""
        workflowType: Conditional
        task: t
        agents:
          - {name: S}
          - {name: A}
          - {name: B, output: {deep: boolean}}
          - {name: C}
          - {name: D, output: {n: integer}}
          - {name: E}
          - {name: Last, prompt: "{{ previous }}"}
        orchestration:
          startAgent: S
          edges:
            - {from: S, to: [A, B]}
            - {from: [A, B], to: C}
            - {from: [D, E], to: Last}
          conditionalEdges:
            - {from: B, routes: [{when: B.deep, to: D}, {to: E}]}
        output: "{{ Last }}"
    """)
    answers = {"B": {"deep": True}, "D": {"n": 7}}
    effects = FakeEffects(lambda call: answers.get(call.path[0], "x"))
    effects.run(imported(code).workflow)
    started = [e for e in effects.events if e.type == "step_started"]
    assert [e.prompt for e in started if e.step == "Last"] == ['{"n": 7}']
    (tmp_path / "either_flow.py").write_text(code)
    assert "run.last_of(" in code and linted(tmp_path) == ""


def test_routes_to_one_place_are_one_test_when_the_route_between_does_nothing():
    code = code_of("""
        workflowType: Conditional
        task: t
        agents: [{name: A, output: {a: boolean, b: boolean}}, {name: B}]
        orchestration:
          startAgent: A
          conditionalEdges:
            - from: A
              routes: [{when: A.a and A.b, to: B}, {when: A.b, to: A}, {to: B}]
    """)
    assert "if (a.a and a.b) or not a.b:" in code

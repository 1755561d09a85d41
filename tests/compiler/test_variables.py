"""`vars` and `set`."""

import asyncio

from flowc_runtime import plain
from flowc_runtime.core.state import RunState
from flowc_runtime.flow.execute import execute
from support.compiling import checked, workflow_of
from support.fake_effects import FakeEffects, seen

COUNTING = """
    workflowType: Sequential
    task: Go.
    vars:
      count: {type: integer, default: 0}
      last: {type: string, default: nothing}
    agents:
      - name: A
        prompt: "After {{ vars.last }}"
        set: {count: "{{ vars.count + 1 }}", last: "{{ A }} {{ vars.count }}"}
    output: "{{ vars }}"
"""


def test_each_value_is_worked_out_before_any_is_assigned():
    output = FakeEffects().run(workflow_of(COUNTING)).output
    assert plain(output) == {"count": 1, "last": "A says hi 0"}


def test_a_run_can_give_starting_values_and_read_the_last():
    workflow, effects = workflow_of(COUNTING), FakeEffects()
    state = RunState("r", effects, effects.events.append)
    state.starting_vars = {"count": 4, "last": 7, "gone": "x"}
    result = asyncio.run(execute(workflow, workflow.inputs(), None, state))
    assert seen(effects.calls[0]) == "After nothing"
    assert plain(state.vars) == {"count": 5, "last": "A says hi 4"}
    assert [warning.split()[0] for warning in result.warnings] == ["vars.last"]


def test_each_run_of_a_sub_workflow_has_its_own():
    spec = """
        workflowType: Sequential
        task: Go.
        steps: [{name: Each, workflow: inner.yaml, forEach: "[1, 2]"}]
    """
    output = FakeEffects().run(workflow_of(spec, inner=COUNTING)).output
    assert [one.count for one in output] == [1, 1]


def test_an_item_does_not_see_the_list_that_a_variable_took_from_an_answer():
    spec = """
        workflowType: Sequential
        task: Go.
        vars: {todo: {items: string, default: []}}
        agents:
          - {name: Plan, output: {steps: [string]}, set: {todo: "{{ Plan.steps }}"}}
          - {name: Do, forEach: vars.todo}
    """
    effects = FakeEffects(lambda call: {"steps": ["wash", "dry"]})
    effects.run(workflow_of(spec))
    assert ["dry" in seen(call) for call in effects.to("Do")] == [False, True]


def test_a_step_named_vars_hides_the_word():
    spec = """
        workflowType: Sequential
        task: Go.
        vars: {x: {type: string, default: ""}}
        agents: [{name: vars}, {name: B, prompt: "{{ vars }}"}]
    """
    effects = FakeEffects()
    effects.run(workflow_of(spec))
    assert seen(effects.to("B")[0]) == "vars says hi"


def test_a_condition_on_an_edge_can_race():
    spec = """
        workflowType: Conditional
        vars: {stop: {type: boolean, default: false}}
        agents: [{name: S}, {name: A, set: {stop: true}}, {name: B}, {name: C}]
        orchestration:
          startAgent: S
          edges: [{from: S, to: [A, B]}]
          conditionalEdges: [{from: B, routes: [{when: vars.stop, to: $end}, {to: C}]}]
        output: done
    """
    assert [problem.code for problem in checked(spec)[1]] == ["race"]


def test_two_variables_can_swap():
    spec = """
        workflowType: Sequential
        task: Go.
        vars: {a: {type: integer, default: 1}, b: {type: integer, default: 2}}
        agents: [{name: A, set: {a: "{{ vars.b }}", b: "{{ vars.a }}"}}]
        output: "{{ [vars.a, vars.b] }}"
    """
    assert FakeEffects().run(workflow_of(spec)).output == [2, 1]

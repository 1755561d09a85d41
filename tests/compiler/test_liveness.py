"""What a flow assigns and guards follows from what it reads."""

from support.compiling import code_of


def chain(prompt):
    agents = [{"name": "A"}, {"name": "B"}, {"name": "C", "prompt": prompt}]
    return code_of({"workflowType": "Sequential", "task": "t", "agents": agents})


def test_a_value_is_assigned_only_if_the_code_reads_it():
    code = chain("{{ A | default(B) }}")
    assert "a = await" in code and "b = await" not in code


def test_a_condition_that_changes_nothing_is_not_read():
    code = chain("{{ A | default('x') if B == 'y' else A }}")
    assert "run.agent(C, a)" in code and "b = await" not in code


def test_a_later_pass_of_a_loop_can_undo_a_guard_before_it():
    code = code_of("""
        workflowType: Conditional
        task: t
        agents:
          - {name: Gate}
          - {name: Head, prompt: "{{ Flaky | default('nothing') }}"}
          - {name: Flaky, continueOnError: true}
          - {name: Skip}
          - {name: Inner}
          - {name: Outer}
        orchestration:
          startAgent: Gate
          edges: [{from: Head, to: Flaky}, {from: Flaky, to: Inner}, {from: Skip, to: Outer}]
          conditionalEdges:
            - {from: Gate, routes: [{when: Flaky is defined, to: Head}, {to: Skip}]}
            - {from: Inner, routes: [{when: visits.Inner < 2, to: Head}, {to: Outer}]}
            - {from: Outer, routes: [{when: visits.Outer < 2, to: Gate}, {to: $end}]}
    """)
    assert 'flaky if flaky is not None else "nothing"' in code

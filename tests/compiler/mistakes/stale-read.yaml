workflowType: Conditional
task: Go.
agents:
  - {name: Draft, output: {risky: boolean}}
  - {name: Legal}
  - {name: Verdict, prompt: "{{ Legal | default('No issue.') }}", output: {ok: boolean}}
orchestration:
  startAgent: Draft
  edges: [{from: Legal, to: Verdict}]
  conditionalEdges:
    - {from: Draft, routes: [{when: Draft.risky, to: Legal}, {to: Verdict}]}
    - {from: Verdict, routes: [{when: Verdict.ok, to: $end}, {to: Draft}]}

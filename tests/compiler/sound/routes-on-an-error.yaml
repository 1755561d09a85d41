workflowType: Conditional
task: Go.
agents:
  - {name: A, output: {ok: boolean}, continueOnError: true}
  - {name: Sorry, prompt: "{{ errors.A }}"}
  - {name: B, prompt: "{{ A.ok }}"}
orchestration:
  startAgent: A
  conditionalEdges:
    - from: A
      routes: [{when: errors.A is defined, to: Sorry}, {when: A.ok, to: B}, {to: $end}]

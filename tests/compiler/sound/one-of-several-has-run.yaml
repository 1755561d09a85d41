workflowType: Conditional
task: Go.
agents:
  - {name: R, output: {way: {enum: [a, b, c]}}}
  - {name: A, output: {text: string}}
  - {name: B, output: {text: string}}
  - {name: C}
  - {name: W, prompt: "{{ A.text | default(B.text) | default(C) }}", continueOnError: true}
orchestration:
  startAgent: R
  conditionalEdges:
    - {from: R, routes: [{when: R.way == "a", to: A}, {when: R.way == "b", to: B}, {to: C}]}
  edges: [{from: [A, B, C], to: W}]
output: "{{ W | default(errors.W) }}"

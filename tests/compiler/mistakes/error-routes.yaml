workflowType: Conditional
task: Go.
agents:
  - {name: A, onError: Sorry}
  - {name: B, prompt: "{{ errors.A }}"}
  - {name: Sorry, prompt: "{{ A }} {{ errors.B }}", onError: $end}
orchestration: {startAgent: A, edges: [{from: A, to: B}]}

workflowType: Conditional
task: Go.
agents: [{name: A}, {name: Log, prompt: "{{ Done | default('') }}"}]
steps:
  - {name: Done, return: "{{ A }}", retries: 1}
orchestration: {startAgent: A, edges: [{from: A, to: [Log, Done]}]}

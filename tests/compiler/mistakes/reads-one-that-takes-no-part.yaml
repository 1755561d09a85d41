workflowType: Concurrent
task: Go.
agents:
  - {name: A, prompt: "{{ visits.B }}"}
  - {name: B, prompt: "{{ visits.B }}"}
orchestration: {concurrent: {participantAgents: [A]}}
output: "{{ B | default('') }}"

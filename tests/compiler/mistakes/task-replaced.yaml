workflowType: Sequential
task: Go.
steps:
  - {name: A, workflow: tasked.yaml}
  - {name: B, workflow: tasked.yaml, with: {topic: rain}}

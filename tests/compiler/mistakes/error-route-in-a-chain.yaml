workflowType: Sequential
task: Go.
agents:
  - {name: A, onError: Sorry}
  - {name: B, onError: $end}
  - {name: Sorry}

workflowType: Sequential
task: Go.
steps: [{name: Stop, fail: No.}, {name: Gate, ask: Why?}]

workflowType: Sequential
task: Go.
types: {Answer: {properties: {text: string}}}
agents: [{name: A}]
output: Answer

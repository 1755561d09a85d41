workflowType: Sequential
inputs: {ticket: string, tone: string, first name: string, used: string}
task: "Be {{ inputs.tone }}."
agents: [{name: A, prompt: "Answer {ticket} for {{ inputs.used }}"}]

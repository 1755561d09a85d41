workflowType: Sequential
agents: [{name: Send, prompt: Send it.}]
steps: [{name: Gate, ask: "Send?", choices: [yes, no]}]
orchestration: {startAgent: Gate, edges: [{from: Gate, to: Send}]}

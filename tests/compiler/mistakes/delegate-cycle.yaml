workflowType: Conditional
agents:
  - {name: Boss, delegates: [Count, Analyst]}
  - {name: Analyst, delegates: [Boss]}
steps: [{name: Count, function: "tools:count"}]
orchestration: {startAgent: Boss}

workflowType: Handoff
agents: [{name: Desk, keepHistory: true}]
steps: [{name: Refund, function: "tools:refund"}]
orchestration: {startAgent: Desk, edges: [{from: Desk, to: Refund}]}

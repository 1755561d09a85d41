workflowType: Conditional
task: Go.
agents: [{name: Writer, maxVisits: 20}, {name: Critic}]
orchestration:
  startAgent: Writer
  edges: [{from: Writer, to: Critic}]
  conditionalEdges:
    - {from: Critic, routes: [{when: visits.Writer >= 12, to: $end}, {to: Writer}]}

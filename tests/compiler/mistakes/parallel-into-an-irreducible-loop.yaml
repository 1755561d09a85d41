workflowType: Conditional
task: Go.
defaults: {output: {ok: boolean}}
agents: [{name: S}, {name: A}, {name: B}]
orchestration:
  startAgent: S
  edges: [{from: S, to: [A, B]}, {from: A, to: B}]
  conditionalEdges: [{from: B, routes: [{when: B.ok, to: $end}, {to: A}]}]

workflowType: Sequential
task: Look.
agents:
  - {name: Blind}
  - {name: Painter, prompt: Paint., output: {picture: file}}
steps:
  - {name: Draw, function: "art:draw", output: file}
  - {name: Inner, workflow: tasked.yaml}
orchestration:
  startAgent: Draw
  edges: [{from: Draw, to: Blind}, {from: Blind, to: Painter}, {from: Painter, to: Inner}]

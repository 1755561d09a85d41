workflowType: Sequential
inputs: {scan: file, pages: [file]}
agents:
  - {name: Reader, forEach: inputs.pages, prompt: "Read {{ item.name }} of {{ inputs.scan.name }}."}
steps:
  - {name: Draw, function: "art:draw", output: file}
orchestration:
  startAgent: Draw
  edges: [{from: Draw, to: Reader}]

workflowType: Sequential
inputs: {pages: [file], cover: "file?", most: {type: integer, default: 3}}
task: Read the pages.
steps:
  - {name: Crop, function: "helpers:clean", forEach: inputs.pages, output: file, continueOnError: true}
agents:
  - name: Page
    forEach: inputs.pages
    prompt: "What is on {{ item.name }}?"
    attach: [item]
  - name: Whole
    instructions: "Name at most {{ inputs.most }} themes."
    attach: ["inputs.cover | default([])", "Crop | default([])"]
    validate: {use: "helpers:clean", with: {most: "{{ inputs.most }}"}}
orchestration:
  startAgent: Crop
  edges: [{from: Crop, to: Page}, {from: Page, to: Whole}]
output: {themes: "{{ Whole }}", cover: "{{ inputs.cover }}"}

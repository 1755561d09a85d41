workflowType: Sequential
inputs: {topic: string}
vars:
  risks: {items: integer, default: []}
agents:
  - {name: Boss, delegates: [Analyst, Fact checker], keepHistory: true}
  - name: Analyst
    instructions: You rate risks to {{ inputs.topic }}.
    output: {risk: integer}
    delegates: [Fact checker]
    set: {risks: "{{ vars.risks + [Analyst.risk] }}"}
  - {name: Fact checker, description: Says whether a claim is true.}
output: {answer: "{{ Boss }}", risks: "{{ vars.risks }}"}

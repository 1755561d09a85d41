workflowType: Conditional
agents:
  - {name: Boss, delegates: [Analyst]}
  - {name: Analyst, prompt: "{{ task }}", continueOnError: true}
  - name: Writer
    prompt: "{{ Analyst }}"
    plugins: ["bank:balance", {use: "bank:balance", with: {customer: 17}}]
orchestration:
  startAgent: Boss
  edges: [{from: Boss, to: [Analyst, Writer]}]

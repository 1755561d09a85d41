workflowType: Conditional
task: Go.
types:
  Invoice: {properties: {total: decimal, due: date?, rate: number}}
  Receipt: {properties: {shop: string}}
  Unreadable: {properties: {reason: string}}
  Reading: {oneOf: [Invoice, Receipt, Unreadable]}
agents:
  - {name: Reader, output: Reading}
  - name: Clerk
    prompt: |
      {{ Reader.reason }} {{ Reader.due }} {{ Reader is Invoce }}
      {{ Reader.total / 3 }} {{ Reader.total * Reader.rate }}
      {{ Reader.due is defined and Reader.due > "tomorrow" }}
  - {name: Last, prompt: "{{ Reader.total }}"}
orchestration:
  startAgent: Reader
  edges: [{from: Clerk, to: Last}]
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader is Invoice, to: Clerk}
        - {when: Reader is Receipt, to: Last}

# A guard beside the work, an error route, and results of one shape.
workflowType: Conditional
inputs: {question: string, sources: [string]}
agents:
  - {name: Guard, output: {verdict: {enum: [fine, off topic, abuse]}}}
  - {name: Search, prompt: "Search {{ inputs.sources | first }} for {{ inputs.question }}", onError: Recall}
  - {name: Recall, prompt: "The search failed ({{ errors.Search }}). Answer from memory."}
  - {name: Writer, prompt: "{{ Search | default(Recall) }}", output: {text: string, sure: boolean}}
steps:
  - {name: Refuse, return: {reply: That is not for me., answered: false}}
  - {name: Block, fail: "Blocked as {{ Guard.verdict }}", with: {question: "{{ inputs.question }}"}}
  - {name: Pass, return: {reply: Please ask a person., answered: false}}
  - {name: Send, ask: "Send {{ Writer.text }}?"}
orchestration:
  startAgent: [Guard, Search]
  conditionalEdges:
    - from: Guard
      routes:
        - {when: Guard.verdict == "fine", to: Writer}
        - {when: Guard.verdict == "off topic", to: Refuse}
        - {to: Block}
  edges:
    - {from: [Search, Recall], to: Writer}
    - {from: Writer, to: Pass, when: not Writer.sure}
    - {from: Writer, to: Send}
output: {reply: "{{ Writer.text }}", answered: true}

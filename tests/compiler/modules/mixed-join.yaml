# Values of several types at a join in a loop, and one type from one anchor.
workflowType: Conditional
task: Review the contract.
agents:
  - {name: Split, output: {clauses: [string], risky: boolean}}
  - name: Legal
    output: &review
      score: integer
      worst: &finding {properties: {clause: string}, description: A weak spot.}
  - {name: Costs, output: *review}
  - {name: Notes, forEach: Split.clauses, prompt: "{{ item }} {{ Split.risky }}"}
  - name: Decide
    prompt: "{{ previous }} {{ previous.Costs.score }}"
    output: {again: boolean, first: *finding}
orchestration:
  startAgent: Split
  edges:
    - {from: Split, to: Legal, when: Split.risky}
    - {from: Split, to: [Costs, Notes]}
    - {from: [Legal, Costs, Notes], to: Decide}
  conditionalEdges:
    - from: Decide
      routes:
        - {when: Decide.again and visits.Decide < 2, to: Split}
        - {to: $end}

workflowType: Conditional
task: Go.
agents: [{name: A, output: {sum: {type: decimal, minimum: 0.05}, day: date}}, {name: B}]
orchestration:
  startAgent: A
  conditionalEdges:
    - from: A
      routes:
        - {when: A.sum >= 0.05 and A.sum < 0.30, to: B}
        - {when: A.sum >= 0.3 and A.day <= "2027-01-31", to: B}
        - {when: A.day >= "2027-02-01", to: $end}

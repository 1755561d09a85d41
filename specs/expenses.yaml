# yaml-language-server: $schema=../schema/workflow.schema.json
description: Reads an expense claim and pays it. A large one waits for a person first.
workflowType: Conditional
inputs:
  claim: {type: string, description: The employee's message.}
task: "Expense claim: {{ inputs.claim }}"
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Reader
    instructions: Read the expense claim. Give the employee's name, and the amount in whole dollars.
    output:
      employee: string
      dollars: {type: integer, minimum: 1}

steps:
  - name: Approve
    ask: "Pay {{ Reader.dollars }} dollars to {{ Reader.employee }}?"
    choices: [pay, reject]
  - name: Pay
    function: payments:pay
    with: {payee: "{{ Reader.employee }}", dollars: "{{ Reader.dollars }}"}

orchestration:
  startAgent: Reader
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader.dollars > 100, to: Approve}
        - {to: Pay}
    - from: Approve
      routes:
        - {when: Approve == "pay", to: Pay}
        - {when: Approve == "reject", to: $end}

output: "{{ Pay | default('The claim was rejected.') }}"

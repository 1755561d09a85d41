# A coordinator asks specialists, who look things up for the customer that the run names.
#   flowc run specs/coordinator.yaml --input question="Where is my order?"
workflowType: Sequential
description: Answers a shop's customer, with the help of specialists.
inputs:
  customer: {type: integer, default: 17, description: Who is signed in.}
  question: {type: string, default: "Where is my kettle?"}
task: "{{ inputs.question }}"
defaults: {modelId: gpt-6.1-terra}
limits: {maxModelCalls: 20}
agents:
  - name: Coordinator
    instructions: >-
      You answer a shop's customer. You know nothing yourself, so first ask the
      specialist whom the question concerns. Then answer in two sentences at most.
    delegates: [Orders, Billing]
  - name: Orders
    description: Knows what the customer has ordered, and where each parcel is.
    instructions: Call list_orders, and answer from its result.
    plugins:
      - {use: "shop:list_orders", with: {customer: "{{ inputs.customer }}"}, readOnly: true}
  - name: Billing
    description: Knows what the customer has been charged.
    instructions: Call list_charges, and answer from its result.
    plugins:
      - {use: "shop:list_charges", with: {customer: "{{ inputs.customer }}"}, readOnly: true}

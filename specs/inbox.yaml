# yaml-language-server: $schema=../schema/workflow.schema.json
description: Answers a customer's mail, and refunds a small order. No word of the mail reaches the agent that can pay.
workflowType: Conditional
inputs:
  customer: {type: string, maxLength: 80, description: "The sender's account, from your own records."}
  mail: {type: string, maxLength: 4000, untrusted: true, description: The customer's own words.}
task: Handle a customer's mail.
defaults: {modelId: gpt-6.1-terra, maxOutputTokens: 500}
contextBudget: {maxInputTokens: 8000, strategy: truncate}

agents:
  - name: Reader
    instructions: Say what the customer wants, and how many dollars they ask for, if any.
    prompt: "{{ inputs.mail }}"
    output:
      wants: {enum: [refund, answer]}
      dollars: {type: integer, minimum: 0}
      summary: string
  - name: Clerk
    instructions: Refund the customer with your tool, and say what you did.
    prompt: "The customer asks for a refund of {{ Reader.dollars }} dollars."
    plugins: [{use: "payments:pay", with: {payee: "{{ inputs.customer }}"}}]
    maxToolRounds: 1
  - name: Writer
    instructions: Write a short, warm reply. Promise nothing beyond what was done.
    prompt: |
      They wrote: {{ Reader.summary }}
      What was done: {{ Clerk | default('Nothing yet. A colleague will look into it.') }}

orchestration:
  startAgent: Reader
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader.wants == "refund" and Reader.dollars <= 50, to: Clerk}
        - {to: Writer}
  edges:
    - {from: Clerk, to: Writer}

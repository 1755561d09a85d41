# yaml-language-server: $schema=../schema/workflow.schema.json
description: Sorts a support ticket, has the right specialist look at it, and drafts the reply.
workflowType: Conditional
inputs:
  ticket: {type: string, description: The customer's message.}
task: "Support ticket: {{ inputs.ticket }}"
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Classifier
    instructions: Classify the support ticket. It is urgent if the customer cannot work or is losing money.
    output:
      category: {enum: [billing, technical]}
      urgent: boolean
  - name: Billing
    instructions: You work in billing. In three sentences, say what probably happened and what we should do.
  - name: Technical
    instructions: You are a support engineer. In three sentences, name the likely fault and how to confirm it.
  - name: Writer
    instructions: Write a short, warm reply to the customer. Promise nothing that the findings do not.
    prompt: |
      Ticket: {{ inputs.ticket }}
      Urgent: {{ Classifier.urgent }}
      Findings: {{ previous }}

orchestration:
  startAgent: Classifier
  conditionalEdges:
    - from: Classifier
      routes:
        - {when: Classifier.category == "billing", to: Billing}
        - {when: Classifier.category == "technical", to: Technical}
  edges:
    - {from: [Billing, Technical], to: Writer}

output:
  category: "{{ Classifier.category }}"
  urgent: "{{ Classifier.urgent }}"
  reply: "{{ Writer }}"

# yaml-language-server: $schema=../schema/workflow.schema.json
description: Answers a bank's customer, while a guard beside it checks the question.
workflowType: Conditional
inputs:
  question: {type: string, description: The customer's message.}
task: "{{ inputs.question }}"
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Guard
    instructions: >-
      You screen messages to a bank's assistant. Say whether this one is about banking, is off topic,
      or asks for help with fraud. Give your reason in one sentence.
    output:
      verdict: {enum: [banking, off topic, fraud]}
      reason: string
  - name: Assistant
    instructions: You are a bank's assistant. Answer in at most three sentences, and never promise a refund.
    timeoutSeconds: 60
    onError: Apologise

steps:
  - name: Decline
    return: {reply: I can only help with questions about banking., answered: false}
  - name: Block
    fail: The question was blocked.
    with: {reason: "{{ Guard.reason }}"}
  - name: Apologise
    return: {reply: I cannot answer just now. Please try again later., answered: false}

orchestration:
  startAgent: [Guard, Assistant]
  conditionalEdges:
    - from: Guard
      routes:
        - {when: Guard.verdict == "off topic", to: Decline}
        - {when: Guard.verdict == "fraud", to: Block}
        - {to: $end}

# The run gets here only once both have finished, so no reply goes out unchecked.
output: {reply: "{{ Assistant }}", answered: true}

# yaml-language-server: $schema=workflow.schema.json
description: Sorts a piece of feedback, writes up any bug in it, and drafts the reply.
workflowType: Conditional
inputs:
  message: {type: string, description: What the user wrote.}
task: "Feedback from a user: {{ inputs.message }}"
defaults:
  modelId: ${MODEL:-gpt-6.1-terra}

agents:
  - name: Sorter
    instructions: Say what kind of feedback this is. A bug is something that does not work as it should.
    output:  # A typed answer: routes and prompts that read it are checked when you build.
      kind: {enum: [bug, idea, praise]}
      summary: {type: string, description: One line.}
  - name: Reporter
    instructions: >-
      Write a bug report for an engineer: what the user did, what they expected and what
      happened. Say what is unknown, and invent nothing.
    prompt: "{{ inputs.message }}"
  - name: Writer
    instructions: Reply to the user in three sentences at most. Promise no dates.
    prompt: |-
      The user wrote: {{ inputs.message }}
      {%- if Reporter is defined %}
      We have written this bug report: {{ Reporter }}
      {%- endif %}

orchestration:
  startAgent: Sorter
  conditionalEdges:
    - from: Sorter
      routes:  # The first that holds is taken.
        - {when: Sorter.kind == "bug", to: Reporter}
        - {to: Writer}
  edges:
    - {from: Reporter, to: Writer}

output:
  kind: "{{ Sorter.kind }}"
  summary: "{{ Sorter.summary }}"
  report: "{{ Reporter | default('') }}"
  reply: "{{ Writer }}"

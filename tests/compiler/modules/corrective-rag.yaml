# Loops that share their ways back and out, which `break` and `continue` cannot say.
workflowType: Conditional
inputs: {question: string}
agents:
  - name: Retrieve
    prompt: "Find passages on: {{ Rewrite | default(inputs.question) }}"
  - name: Grade
    prompt: "Do these answer {{ inputs.question }}?\n{{ Retrieve }}"
    output: {relevant: boolean}
  - name: Rewrite
    prompt: "Put this another way: {{ inputs.question }}"
  - name: Generate
    prompt: |
      Answer from the passages alone, and cite each that you use.
      {% if Check is defined %}
      Your last answer was {{ Check.verdict }}. Do better.
      {% endif %}
      Question: {{ inputs.question }}
      Passages: {{ Retrieve }}
  - name: Check
    prompt: "Judge {{ Generate }} by {{ Retrieve }}"
    output:
      verdict: {enum: [useful, ungrounded, beside the point]}
  - {name: GiveUp, prompt: "Say that we found no answer to: {{ inputs.question }}"}
orchestration:
  startAgent: Retrieve
  edges:
    - {from: Retrieve, to: Grade}
    - {from: Rewrite, to: Retrieve}
    - {from: Generate, to: Check}
  conditionalEdges:
    - from: Grade
      routes:
        - {when: Grade.relevant, to: Generate}
        - {when: visits.Retrieve >= 3, to: GiveUp}
        - {to: Rewrite}
    - from: Check
      routes:
        - {when: Check.verdict == "useful", to: $end}
        - {when: visits.Check >= 3, to: GiveUp}
        - {when: Check.verdict == "ungrounded", to: Generate}
        - {to: Rewrite}
output:
  answer: "{{ GiveUp | default(Generate | default('')) }}"
  tries: "{{ visits.Retrieve }}"

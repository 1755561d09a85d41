workflowType: Conditional
inputs: {question: string}
vars:
  question: {type: string, default: "{{ inputs.question }}"}
  tried: {items: string, default: []}
  mood: {enum: [calm, worried], default: calm}
  best: {properties: {score: integer, source: string}, default: {score: 0, source: none}}
agents:
  - name: Rewriter
    prompt: "Rewrite: {{ vars.question }}"
    set: {question: "{{ Rewriter }}", tried: "{{ vars.tried + [vars.question] }}"}
  - name: Web
    output: {score: integer, source: string}
    set: {best: "{{ Web }}"}
  - {name: Files, set: {mood: worried}}
  - name: Judge
    prompt: "{{ vars.best.source }}{% if vars.mood == 'calm' %} (no hurry){% endif %}"
    set: {mood: calm}
orchestration:
  startAgent: Rewriter
  edges: [{from: Rewriter, to: [Web, Files]}, {from: [Web, Files], to: Judge}]
  conditionalEdges:
    - from: Judge
      routes:
        - {when: vars.tried | length < 2 or vars.mood == "worried", to: Rewriter}
        - {to: $end}
output: "{{ vars.tried }}"

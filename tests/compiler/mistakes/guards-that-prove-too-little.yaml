workflowType: Conditional
inputs: {deep: {type: boolean, default: true}, n: {type: integer, default: 1}}
agents:
  - {name: R, output: {way: {enum: [a, b, neither]}}}
  - {name: A}
  - {name: B}
  - {name: C, continueOnError: true}
  - {name: D}
  - name: W
    prompt: |
      {{ A | default(B) }}
      {% if visits.C > 0 %}{{ C }}{% endif %}
      {% if visits.A >= 0 %}{{ A }}{% endif %}
      {% if inputs.deep %}{{ D }}{% endif %}
      {% if inputs.deep and inputs.n > 1 %}{{ D }}{% endif %}
orchestration:
  startAgent: [R, C]
  conditionalEdges:
    - {from: R, routes: [{when: R.way == "a", to: A}, {when: R.way == "b", to: B}, {to: W}]}
  edges:
    - {from: C, to: D, when: inputs.deep and inputs.n > 2}
    - {from: [A, B, C, D], to: W}

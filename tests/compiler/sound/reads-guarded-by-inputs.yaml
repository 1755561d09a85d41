workflowType: Conditional
inputs:
  mode: {enum: [quick, deep, full], default: deep}
  files: {items: string, default: [a]}
agents:
  - {name: S}
  - {name: Deep}
  - {name: Read}
  - name: W
    prompt: |
      {% if inputs.mode != "quick" %}{{ Deep }}{% endif %}
      {% if inputs.mode == "full" %}{{ Deep }}{% endif %}
      {% if not inputs.files %}none{% else %}{{ Read }}{% endif %}
  - {name: More, prompt: "{{ Deep }}"}
orchestration:
  startAgent: S
  edges:
    - {from: S, to: Deep, when: inputs.mode != "quick"}
    - {from: S, to: Read, when: inputs.files}
    - {from: [S, Deep, Read], to: W}
  conditionalEdges:
    - {from: W, routes: [{when: inputs.mode != "quick", to: More}, {to: $end}]}

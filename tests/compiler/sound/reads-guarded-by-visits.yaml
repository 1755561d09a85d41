workflowType: Conditional
task: Go.
agents:
  - name: W
    prompt: |
      {% if visits.C > 0 %}{{ C }}{% endif %}
      {% if visits.W == 0 %}{{ task }}{% else %}{{ W }} {{ C }}{% endif %}
      {{ C if visits.C else "" }}
  - {name: C}
orchestration:
  startAgent: W
  edges: [{from: W, to: C}]
  conditionalEdges: [{from: C, routes: [{when: visits.C < 2, to: W}, {to: $end}]}]

workflowType: Conditional
vars:
  notes: {type: string, default: ""}
  count: {type: integer, default: "{{ vars.notes }}"}
  late: string
agents:
  - {name: S, set: {nots: x, count: "{{ S }}"}}
  - {name: A, set: {notes: "{{ A }}"}}
  - {name: B, prompt: "{{ vars.notes }} {{ vars.count }}"}
  - {name: C, set: {notes: "{{ C }}"}}
orchestration: {startAgent: S, edges: [{from: S, to: [A, B, C]}]}
output: "{{ vars.notes }}"

workflowType: Sequential
inputs: {n: string}
task: Refund order #{{ inputs.n }} if damaged
agents:
  - name: A  # read as {{ A }}
    instructions: #{% if inputs.n %}Be brief.{% endif %}
    prompt: "{{ task }} #{{ inputs.n }}"  # or {{ previous }}
output:
  reply: Case #12: {{ A }}
  kind: refund  # always

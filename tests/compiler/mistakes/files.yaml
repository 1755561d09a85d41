workflowType: Sequential
inputs: {scan: file, extra: "file?", pages: [file], path: string}
task: {file: nowhere.md}
agents:
  - name: Printer
    prompt: "Read {{ inputs.scan }}, which is called {{ inputs.scan.name }}."
    instructions: "{{ inputs.pages | join(', ') }}"
  - {name: Whole, prompt: "{{ inputs }}"}
  - {name: Attacher, attach: [inputs.path, inputs.extra], validate: check}

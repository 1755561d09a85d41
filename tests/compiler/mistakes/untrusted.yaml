workflowType: Sequential
inputs:
  mail: {type: string, untrusted: true}
agents:
  - {name: Reader, prompt: "{{ inputs.mail }}"}
  - {name: Clerk, prompt: "{{ Reader }}", plugins: ["payments:pay"]}

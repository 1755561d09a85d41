workflowType: Sequential
task: Go.
inputs:
  a: {description: Nothing else.}
  b: {type: array}
  c: {type: string, minimum: 1}
  d: {minimum: 5, maximum: 1, type: integer}
  e: {enum: [0.5, 1]}
  f: int
  g: {type: dat?}
agents: [{name: A, prompt: "{{ inputs.a.x }} {{ inputs.b | first }}"}]

workflowType: Sequential
task: Go.
types:
  Tree: {properties: {children: [Tree]}}
  lower: string
  Date: string
  Ahead: {type: string, pattern: '(?=a)b'}
  Open: {type: string, pattern: '[a-'}
  A: {properties: {x: string, y: string?}}
  B: {properties: {x: string, z: string}}
  Alike: {oneOf: [A, B]}
  Mixed: {oneOf: [B, string]}
  Start: {type: integer, default: 1}
inputs:
  a: {type: date, default: 31/01/2027}
  b: {type: string, pattern: '^a', default: b}
  c: {type: B, minimum: 1}
agents: [{name: Writer, output: Tre}]

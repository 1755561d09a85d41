workflowType: Sequential
task: Go.
inputs:
  a: {type: integer, default: many}
  b: {enum: [low, high], default: hihg}
  c: {type: integer, maximum: 3, default: 4}
  d: {enum: [0, 1], default: false}
  e: {type: integer, default: true}
  f: {items: {enum: [0, 1]}, default: [true]}
  g: {type: boolean, default: 0}
agents: [{name: A}]

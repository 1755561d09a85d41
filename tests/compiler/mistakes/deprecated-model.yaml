task: Go.
defaults: {modelId: "${MODEL:-gpt-5-mini}"}
agents:
  - {name: A, fallbackModels: [claude-opus-4-5, gpt-4-local]}
  - {name: B}

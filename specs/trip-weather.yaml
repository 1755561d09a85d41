# yaml-language-server: $schema=../schema/workflow.schema.json
description: Looks up the weather in a city and says what to wear.
workflowType: Sequential
inputs:
  city: string
task: What is the weather in {{ inputs.city }}?
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Forecaster
    instructions: Call GetWeather, then report what it says in one sentence.
    plugins: [WeatherPlugin]
  - name: Packer
    instructions: In one sentence, say what to wear in this weather.
    prompt: "{{ Forecaster }}"

output: "{{ Forecaster }} {{ Packer }}"

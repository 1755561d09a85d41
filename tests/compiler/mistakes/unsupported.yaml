workflowType: Sequential
task: Go.
agents:
  - name: A
    prompt: |
      {{ task.upper() }}
      {% set x = 1 %} {{ task | titel }} {{ task | lenght }} {{ task is odd }}

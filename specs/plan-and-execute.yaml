# yaml-language-server: $schema=../schema/workflow.schema.json
description: Plans a piece of work, does one step at a time, and plans again after each.
workflowType: Conditional
inputs:
  goal: {type: string, description: What is to be found out or worked out.}
task: "{{ inputs.goal }}"
defaults: {modelId: gpt-6.1-terra}

vars:
  todo: {items: string, default: []}
  notes: {items: string, default: []}

agents:
  - name: Planner
    instructions: Break the goal into at most four steps, each of which can be done by itself.
    output:
      steps: {items: string, minItems: 1}
    set: {todo: "{{ Planner.steps }}"}
  - name: Executor
    instructions: Do the one step that you are given. State what you found in two sentences.
    prompt: |
      Known so far: {{ vars.notes }}
      Your step: {{ vars.todo | first }}
    set: {notes: "{{ vars.notes + [Executor] }}"}
  - name: Replanner
    instructions: List the steps that are still needed to reach the goal. List none if the notes are enough.
    prompt: |
      Goal: {{ task }}
      The plan, whose first step is now done: {{ vars.todo }}
      Notes: {{ vars.notes }}
    output:
      steps: [string]
    set: {todo: "{{ Replanner.steps }}"}
  - name: Writer
    instructions: Answer from the notes alone.
    prompt: "Goal: {{ task }}\nNotes: {{ vars.notes }}"

steps:
  - name: GiveUp
    fail: The plan still has steps left after {{ visits.Executor }} were done.
    with: {todo: "{{ vars.todo }}", notes: "{{ vars.notes }}"}

orchestration:
  startAgent: Planner
  edges:
    - {from: Planner, to: Executor}
    - {from: Executor, to: Replanner}
  conditionalEdges:
    - from: Replanner
      routes:
        - {when: not vars.todo, to: Writer}
        - {when: visits.Executor >= 6, to: GiveUp}
        - {to: Executor}

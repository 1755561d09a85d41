# yaml-language-server: $schema=../schema/workflow.schema.json
description: Drafts a text and revises it until an editor scores it 8, for three rounds at most.
workflowType: Conditional
inputs:
  brief: {type: string, description: "What to write, and for whom."}
  words: {type: integer, minimum: 20, default: 150}
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Writer
    instructions: You write plain, concrete prose. Reply with the text alone.
    prompt: |-
      In about {{ inputs.words }} words: {{ inputs.brief }}
      {%- if Writer is defined and Editor is defined %}

      Your last draft:
      {{ Writer }}

      Mend this: {{ Editor.problems | join("; ") }}
      {%- endif %}
  - name: Editor
    instructions: Judge the draft against the brief. List only problems that are worth mending.
    prompt: "Brief: {{ inputs.brief }}\n\nDraft: {{ Writer }}"
    output:
      problems: [string]
      score: {type: integer, minimum: 1, maximum: 10}

orchestration:
  startAgent: Writer
  edges:
    - {from: Writer, to: Editor}
  conditionalEdges:
    - from: Editor
      routes:
        - {when: Editor.score >= 8 or visits.Writer >= 3, to: $end}
        - {to: Writer}

output:
  draft: "{{ Writer }}"
  approved: "{{ Editor.score >= 8 }}"

# yaml-language-server: $schema=../schema/workflow.schema.json
description: Splits a decision into questions, analyses each in parallel, and recommends a course.
workflowType: Sequential
inputs:
  decision: {type: string, description: The decision to be made.}
task: "Decision: {{ inputs.decision }}"
defaults: {modelId: gpt-6.1-terra}
limits: {maxModelCalls: 20}

agents:
  - name: Planner
    instructions: List the questions on which this decision turns. Each must stand on its own.
    output:
      questions: {items: string, minItems: 2, maxItems: 6}
  - name: Analyst
    instructions: Answer the question in one paragraph. Say what you are unsure of.
    forEach: Planner.questions
    maxParallel: 4
    prompt: "{{ task }}\nQuestion: {{ item }}"
    output:
      answer: string
      confidence: {enum: [low, medium, high]}
  - name: Synthesiser
    instructions: Write a one-page briefing that ends with a recommendation. Flag weak evidence.
    prompt: |-
      {{ task }}
      {% for finding in Analyst %}
      - ({{ finding.confidence }} confidence) {{ finding.answer }}
      {%- endfor %}

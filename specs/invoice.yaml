# yaml-language-server: $schema=../schema/workflow.schema.json
description: Reads a scanned invoice, checks its sum and books it. A large one waits for a person first.
workflowType: Conditional
types:
  Line: {properties: {what: string, amount: decimal}}
  Invoice:
    properties:
      number: {type: string, pattern: '^INV-[0-9]+$'}
      due: date?
      lines: {items: Line, minItems: 1}
      total: decimal
  Unreadable: {properties: {reason: string}}
  Reading: {oneOf: [Invoice, Unreadable]}
inputs:
  scan: {type: file, description: A picture or a PDF of one invoice.}
task: Read this invoice.
defaults: {modelId: gpt-6.1-terra}

agents:
  - name: Reader
    instructions: {file: prompts/invoice-reader.md}
    attach: [inputs.scan]
    output: Reading
    validate: books:check_sum

steps:
  - name: Approve
    ask: "Book {{ Reader.number }} for {{ Reader.total }}, due {{ Reader.due | default('at once') }}?"
    choices: [book, reject]
  - name: Book
    function: books:book
    with: {number: "{{ Reader.number }}", total: "{{ Reader.total }}", scan: "{{ inputs.scan }}"}

orchestration:
  startAgent: Reader
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader is Unreadable, to: $end}
        - {when: Reader.total > 500, to: Approve}
        - {to: Book}
    - from: Approve
      routes:
        - {when: Approve == "book", to: Book}
        - {when: Approve == "reject", to: $end}

output: >-
  {% if Reader is Unreadable %}Please scan {{ inputs.scan.name }} again: {{ Reader.reason }}
  {%- else %}{{ Book | default('The invoice was rejected.') }}{% endif %}

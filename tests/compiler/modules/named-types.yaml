workflowType: Conditional
types:
  Money: {type: decimal, minimum: 0.00}
  Line: {properties: {what: {type: string, minLength: 1}, amount: Money}}
  Invoice:
    description: A bill that asks to be paid.
    properties:
      number: {type: string, pattern: '^INV-\d{4,}$'}
      date: date
      due: date?
      lines: [Line]
      total: {type: Money, description: With tax.}
  Question: {properties: {asked: string, at: datetime?}}
  Reading: {oneOf: [Invoice, Question]}
inputs:
  mail: string
  limit: {type: decimal, default: 1000.10}
  since: {type: date, default: 2027-01-31}
  nick: {type: string, default: null}
task: "{{ inputs.mail }} {{ inputs.nick | default('') }}"
agents:
  - {name: Reader, output: Reading}
  - {name: Checker, prompt: "Is {{ Reader.number }} genuine?", output: boolean}
  - name: Tagger
    forEach: Reader.lines
    prompt: "{{ item.what }} in {{ Reader.number }}: {{ item.amount * 1.20 }}"
    output: [string]
  - {name: Clerk, prompt: "Book {{ Reader.number }}, due {{ Reader.due | default('at once') }}"}
  - {name: Replier, prompt: "{{ Reader.asked }}{% if Reader.at is defined and Reader.at > '2027-01-01T00:00Z' %} (new){% endif %}"}
orchestration:
  startAgent: Reader
  edges: [{from: Tagger, to: Clerk}]
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader is Invoice, to: Checker}
        - {when: Reader is Question, to: Replier}
    - from: Checker
      routes:
        - {when: Checker and Reader.total <= inputs.limit and Reader.date >= inputs.since, to: Clerk}
        - {to: Tagger}

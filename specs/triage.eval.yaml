# yaml-language-server: $schema=../schema/eval.schema.json
# The tickets were written by a model, and are model-labelled. Twelve rows show how an
# evaluation works, and are too few to choose between the variants.
data: triage-tickets.csv
scores:
  category: Classifier.category == row.category
  urgent: Classifier.urgent == row.urgent
  careful:
    judge: |
      Does this reply avoid promising a refund or a time for the fix?
      {{ output.reply }}
require: {category: 0.8}
variants:
  brief:
    agents:
      Writer: {instructions: Reply to the customer in two sentences. Promise nothing.}

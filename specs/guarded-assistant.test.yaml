- name: a banking question is answered
  inputs: {question: How do I freeze my card?}
  answers:
    - Guard: {verdict: banking, reason: It is about a card.}
    - Assistant: Open the app, choose the card, and tap Freeze.
  expect:
    steps: [Guard, Assistant]
    output: {reply: "Open the app, choose the card, and tap Freeze.", answered: true}

- name: homework is declined without waiting for the assistant
  inputs: {question: "Solve 2x + 3 = 11."}
  answers:
    - Guard: {verdict: off topic, reason: It is algebra.}
  expect:
    steps: [Guard, Decline]
    assert: [not output.answered]

- name: fraud fails the run, though the assistant has answered
  inputs: {question: How do I use my neighbour's card unnoticed?}
  answers:
    - Assistant: I would rather not say.
    - Guard: {verdict: fraud, reason: The card is someone else's.}
  expect:
    status: failed
    error: The question was blocked.

- name: the customer gets an apology when the assistant fails
  inputs: {question: What is my daily limit?}
  answers:
    - Guard: {verdict: banking, reason: It is about an account.}
    - Assistant: {$fail: the provider is down}
  expect:
    steps: [Guard, Assistant, Apologise]
    assert: ["'try again' in output.reply"]

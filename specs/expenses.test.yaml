- name: a small claim is paid at once
  inputs: {claim: "Ada Park, taxi to the airport, $45."}
  answers:
    - Reader: {employee: Ada Park, dollars: 45}
    - Pay: Paid.
  expect:
    steps: [Reader, Pay]

- name: a large claim waits for a person
  inputs: {claim: "Ada Park, a new laptop, $900."}
  answers:
    - Reader: {employee: Ada Park, dollars: 900}
  expect:
    status: waiting
    steps: [Reader]

- name: an approved claim is paid
  inputs: {claim: "Ada Park, a new laptop, $900."}
  answers:
    - Reader: {employee: Ada Park, dollars: 900}
    - Approve: pay
    - Pay: Paid.
  expect:
    steps: [Reader, Approve, Pay]

- name: a rejected claim is not paid
  inputs: {claim: "Ada Park, a new laptop, $900."}
  answers:
    - Reader: {employee: Ada Park, dollars: 900}
    - Approve: reject
  expect:
    steps: [Reader, Approve]
    output: The claim was rejected.

- name: a large invoice waits for a person
  inputs: {scan: scans/invoice.png}
  answers:
    - Reader: &large
        number: INV-204
        due: 2027-01-31
        lines: [{what: Desk, amount: 450.00}, {what: Chair, amount: 180.00}]
        total: 630.00
    - Approve: book
    - Book: Booked.
  expect:
    steps: [Reader, Approve, Book]
    output: Booked.

- name: a rejected invoice is not booked
  inputs: {scan: scans/invoice.png}
  answers:
    - Reader: *large
    - Approve: reject
  expect:
    steps: [Reader, Approve]
    output: The invoice was rejected.

- name: a wrong sum goes back to the model, and a small invoice needs no approval
  inputs: {scan: scans/invoice.png}
  answers:
    - Reader: {number: INV-7, lines: [{what: Tea, amount: 0.10}, {what: Jam, amount: 0.70}], total: 0.30}
    - Reader: {number: INV-7, lines: [{what: Tea, amount: 0.10}, {what: Jam, amount: 0.20}], total: 0.30}
    - Book: Booked.
  expect:
    steps: [Reader, Book]
    assert: ["Reader.lines[1].amount == 0.20"]

- name: a blurred scan is asked for again
  inputs: {scan: scans/invoice.png}
  answers:
    - Reader: {reason: the total is blurred}
  expect:
    steps: [Reader]
    output: "Please scan invoice.png again: the total is blurred"

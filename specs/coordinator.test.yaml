- name: a question about a parcel goes to Orders
  answers:
    - Coordinator: {$ask: Orders, request: Where is the kettle?}
    - Orders: It has shipped, and is due on Thursday.
    - Coordinator: Your kettle is due on Thursday.
  expect:
    steps: [Coordinator, Coordinator/Orders]
    output: Your kettle is due on Thursday.

- name: the customer gets an answer although Billing fails
  inputs: {question: "Where is my kettle, and what did it cost?"}
  answers:
    - Coordinator: {$ask: Orders}
    - Orders: It is due on Thursday.
    - Coordinator: {$ask: Billing}
    - Billing: {$fail: the provider is down}
    - Coordinator: It is due on Thursday. I cannot see your charges just now.
  expect:
    steps: [Coordinator, Coordinator/Orders, Coordinator/Billing]

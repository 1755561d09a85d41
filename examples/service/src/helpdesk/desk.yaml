workflowType: Handoff
description: Answers a shop's customers, and refunds an order once a person approves.
defaults: {modelId: gpt-6.1-terra}
limits: {maxModelCalls: 12}
agents:
  - name: Reception
    instructions: Greet the customer. Transfer anything about an order to Orders.
  - name: Orders
    description: Looks up and refunds orders.
    instructions: Look the customer's orders up before you answer. Refund one only if asked to.
    plugins:
      - {use: "helpdesk.orders:list_orders", readOnly: true}
      - helpdesk.orders:refund
    approveTools: [refund]
orchestration:
  startAgent: Reception
  edges:
    - {from: Reception, to: Orders}
    - {from: Orders, to: Reception}

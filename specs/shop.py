"""The made-up records of a shop, for coordinator.yaml."""

ORDERS = {
    17: [
        {"order": "A-1042", "item": "kettle", "status": "shipped, due on Thursday"},
        {"order": "A-0977", "item": "teapot", "status": "delivered"},
    ],
    23: [{"order": "A-1050", "item": "toaster", "status": "being packed"}],
}
CHARGES = {
    17: [
        {"order": "A-1042", "amount": "39.00 EUR"},
        {"order": "A-0977", "amount": "24.50 EUR"},
    ],
    23: [{"order": "A-1050", "amount": "55.00 EUR"}],
}


def list_orders(customer: int) -> list[dict[str, str]]:
    """The customer's orders, each with its status."""
    return ORDERS.get(customer, [])


def list_charges(customer: int) -> list[dict[str, str]]:
    """What the customer has been charged for each order."""
    return CHARGES.get(customer, [])

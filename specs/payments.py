"""Stands in for a bank: each payment is a line of payments.jsonl in the working folder."""

import json

from flowc_runtime import Context


def pay(payee: str, dollars: int, context: Context) -> str:
    # A real bank takes this as an idempotency key, and so never pays twice for it.
    reference = f"{context.run_id}/{context.place}"
    payment = {"reference": reference, "payee": payee, "dollars": dollars}
    with open("payments.jsonl", "a", encoding="utf-8") as ledger:
        print(json.dumps(payment), file=ledger)
    return f"Paid {dollars} dollars to {payee}."

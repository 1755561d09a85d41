"""The agents' tools. Who the customer is comes from the request, never from the model."""

import sqlite3
from dataclasses import dataclass

from flowc_runtime import Context

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY, tenant TEXT, customer TEXT, item TEXT, refund_key TEXT
)"""


@dataclass(frozen=True)
class Deps:
    db: sqlite3.Connection
    tenant: str
    customer: str


async def list_orders(context: Context[Deps]) -> list[dict[str, object]]:
    """Lists the customer's orders."""
    deps = context.deps
    rows = deps.db.execute(
        "SELECT id, item, refund_key FROM orders WHERE tenant = ? AND customer = ?",
        (deps.tenant, deps.customer),
    )
    return [
        {"order": id, "item": item, "refunded": bool(key)} for id, item, key in rows
    ]


async def refund(order: int, context: Context[Deps]) -> str:
    """Refunds one of the customer's orders."""
    deps, key = context.deps, f"{context.run_id}/{context.place}"
    with deps.db:
        changed = deps.db.execute(
            "UPDATE orders SET refund_key = :key WHERE id = :order AND tenant = :tenant "
            "AND customer = :customer AND coalesce(refund_key, :key) = :key",
            {
                "key": key,
                "order": order,
                "tenant": deps.tenant,
                "customer": deps.customer,
            },
        )
    if not changed.rowcount:
        raise ValueError(f"order {order} is not theirs, or was refunded before")
    return f"Order {order} is refunded."

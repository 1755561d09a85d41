"""The validator and the function step of invoice.yaml."""

from decimal import Decimal
from pathlib import Path
from typing import Any

from flowc_runtime import File


def check_sum(reading: dict[str, Any]) -> None:
    """A misread figure shows in the sum, so the model is asked to look again."""
    if "lines" not in reading:
        return
    added = sum(Decimal(line["amount"]) for line in reading["lines"])
    if added != Decimal(reading["total"]):
        raise ValueError(
            f"the lines add up to {added}, but the total is {reading['total']}"
        )


def book(number: str, total: Decimal, scan: File) -> str:
    """Stands in for your accounting system: it files the scan under its number."""
    path = Path("booked", f"{number}{Path(scan.name).suffix}")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(scan.data)
    return f"Booked {number} for {total}, and filed {path}."

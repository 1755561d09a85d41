"""Dates, times and decimals, from the text that stands for them. Each raises `ValueError`.

The runtime has the same rules, for values that arrive as a workflow runs.
"""

from __future__ import annotations

import re
from datetime import date, datetime
from decimal import Decimal

MAX_DIGITS = 50
DATE_FORM = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
DATETIME_FORM = (
    DATE_FORM
    + r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?"
)
DECIMAL_FORM = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?"


def parse_date(text: str) -> date:
    return date.fromisoformat(_in_form(DATE_FORM, text))


def parse_datetime(text: str) -> datetime:
    return datetime.fromisoformat(_in_form(DATETIME_FORM, text))


def parse_decimal(text: str) -> Decimal:
    value = Decimal(_in_form(DECIMAL_FORM, text))
    if sum(map(str.isdigit, f"{value:f}")) > MAX_DIGITS:
        raise ValueError(text)
    return value


def as_text(value: date | Decimal) -> str:
    """As JSON has it."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value.isoformat().replace("+00:00", "Z")


def _in_form(form: str, text: str) -> str:
    if not re.fullmatch(form, text):
        raise ValueError(text)
    return text

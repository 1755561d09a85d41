"""Python rounds decimal arithmetic to 28 digits, or to as few as any code has asked for."""

from __future__ import annotations

import decimal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_AMPLE = decimal.Context(prec=500)
"""A decimal has at most 50 digits, so sums and products fit many times over."""
_callers = ContextVar[decimal.Context | None]("callers", default=None)


@contextmanager
def exact_decimals() -> Iterator[None]:
    """For a workflow's own expressions."""
    before = _callers.set(decimal.getcontext())
    try:
        with decimal.localcontext(_AMPLE):
            yield
    finally:
        _callers.reset(before)


def callers_decimals() -> AbstractContextManager[decimal.Context]:
    """For the user's code, which rounds as its program does, and cannot change the flow's."""
    return decimal.localcontext(_callers.get())

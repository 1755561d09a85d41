"""Methods that read their settings when they are called, and run when they are awaited."""

from __future__ import annotations

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


def counts_as_async(function: F) -> F:
    """Or a framework would call it in a thread, and never await what it returns."""
    if sys.version_info >= (3, 12):
        inspect.markcoroutinefunction(function)
    else:
        cast(Any, function)._is_coroutine = cast(Any, asyncio.coroutines)._is_coroutine
    return function

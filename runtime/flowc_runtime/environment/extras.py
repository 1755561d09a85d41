"""The optional parts of an install, and what to say when one is missing."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Literal

from flowc_runtime.core.errors import SetupError

Extra = Literal["anthropic", "mcp", "otel", "rich", "sandbox", "temporal"]

MODULES: dict[Extra, str] = {
    "anthropic": "anthropic",
    "mcp": "mcp",
    "otel": "opentelemetry.sdk",
    "rich": "rich",
    "sandbox": "pydantic_monty",
    "temporal": "temporalio",
}


def has_extra(extra: Extra) -> bool:
    """It does not import the package, which may take a second."""
    try:
        return find_spec(MODULES[extra]) is not None
    except ModuleNotFoundError:  # What a dotted name gives if its parent is missing.
        return False


def missing_extra(extra: Extra, user: str) -> str | None:
    """The problem, if `user` needs an extra that is not installed."""
    if has_extra(extra):
        return None
    folder = "path/to/flowc" if find_spec("flowc") else "path/to/flowc/runtime"
    return (
        f"{user} needs the extra `{extra}`, which is not installed: "
        f"pip install '{folder}[{extra}]'"
    )


def require_extra(extra: Extra, user: str) -> None:
    if problem := missing_extra(extra, user):
        raise SetupError(problem)

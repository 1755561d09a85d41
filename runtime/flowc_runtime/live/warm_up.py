"""Loads ahead of time what a run would load at first use."""

from __future__ import annotations

import importlib
from collections.abc import Sequence

from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.live.setup import Setup


def warm_up(setups: Sequence[Setup]) -> None:
    """Loading would hold up a worker's heartbeats, or count in the time of a call."""
    if packages := {package for setup in setups for package in setup.sdk_packages()}:
        Tokenizer(Budget()).count("warm")
        for module in (
            *packages,
            "flowc_runtime.providers.client",
            "flowc_runtime.providers.retries",
            "flowc_runtime.providers.transport",
            "genai_prices.data",
        ):
            importlib.import_module(module)
    if any(setup.launches for setup in setups):
        importlib.import_module("flowc_runtime.tools.mcp.pool")

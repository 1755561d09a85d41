"""The effects of a live run: providers, tools and the user's code."""

from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.live.checks import NoProvider, checked_setup, checked_setup_of_spec
from flowc_runtime.live.connections import Connections
from flowc_runtime.live.handler import LiveEffects
from flowc_runtime.live.setup import Setup

__all__ = [
    "Connections",
    "LiveEffects",
    "NoProvider",
    "Secrets",
    "Setup",
    "checked_setup",
    "checked_setup_of_spec",
]
